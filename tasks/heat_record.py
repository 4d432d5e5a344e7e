"""Answers `tuyere heat`: all about one stored heat."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db import heat_predictions, registry
from db.heats import find_heats
from db.registry import ModelRecord
from models.common.contracts import INSTANT, Model, Positions
from models.phosphorus import system
from models.phosphorus.features import (
    BALANCE_FEATURES,
    MAIN_FLUXES,
    feature_signals,
    features_of,
    heat_features,
    recorded_signals,
)
from models.phosphorus.limits import FLAG_CHANCE
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import TYPICAL_OF_LAST
from models.phosphorus.serving.suspects import suspect_values
from plant.catalogue import Signal
from plant.config import Converter, Unit
from plant.errors import InputError, UnloadableModel
from plant.identity import plain_number
from plant.records import Heats
from reports.converter.heat_list import lab_result, why
from reports.converter.log import read_heat_log
from reports.document import Concern, Item, Tile
from tasks.answers import Answer
from tasks.heat_words import like_heats, like_table, named, worded
from tasks.serving import open_model
from tasks.site import Site
from tasks.units import kind_of
from templates.sentences import say
from templates.wording import chance, fixed, listed, plain, with_unit

BEFORE, AFTER = system.LOOKBACK, timedelta(days=30)
"""The heats this near give the usual values and the like heats, so an old heat is not held against today's practice."""
LIKE_SIGNALS = ["hot_metal_si_pct", "hot_metal_p_pct", "lime_kg", "end_temp_c"]


def heat(connection: Connection, site: Site, unit: Unit, number: str, vessel: str | None = None) -> Answer:
    """Returns the heat's record, prediction, result and advice. Of heats that share the number, it is the latest."""
    if not isinstance(unit, Converter):
        raise InputError(f"{unit.name} is not a converter, and has no heats.")
    (key, tapped_at, _), *others = _find(connection, site, unit, number, vessel)
    log = read_heat_log(connection, unit, tapped_at - BEFORE, min(tapped_at + AFTER, site.as_of + INSTANT), site.as_of)
    inputs, signals = log.history.inputs, feature_signals(unit)
    at = int(np.flatnonzero(inputs["heat_id"] == key)[0])
    row: dict[Any, Any] = log.all_heats.iloc[at].to_dict()
    record, model = _model(connection, site, unit)

    features = heat_features(inputs, unit)
    values = inputs[recorded_signals(inputs, unit)]
    values = values.join(features.filter([name for name in BALANCE_FEATURES if name not in values]))
    suspects = suspect_values(inputs, unit, model.state if model else None)
    alike = np.flatnonzero(inputs["grade"] == row["grade"])
    alike = alike[np.argsort(np.abs(alike - at), kind="stable")[:TYPICAL_OF_LAST]]
    usual = values.where(suspects.reindex(columns=values.columns).isna()).iloc[alike].quantile([0.1, 0.5, 0.9])
    suspect = suspects.iloc[at].dropna()
    spoilt = BALANCE_FEATURES if any(features_of(name) & set(MAIN_FLUXES) for name in suspect.index) else ()
    card = _card(values.iloc[at], usual, [*suspect.index, *spoilt], signals)
    categories = log.history.categories.reindex([key]).iloc[0].dropna().loc[lambda texts: texts != ""]
    named_categories = pd.DataFrame({"Input": categories.index.map(unit.category_label), "This heat": categories})
    is_balance = values.columns.isin(BALANCE_FEATURES)
    tables = {
        "Inputs": pd.concat([named_categories, card[~is_balance]]).reindex(columns=card.columns),
        "Slag balance": card[is_balance],
    }

    like: Positions = np.arange(0)
    similar, trained_on = "", False
    if model:
        planner = Planner.of(model, log.history, unit)
        trained_on = (
            model.trained_from <= tapped_at <= model.trained_until
            and planner.history.trainable[at]
            and row["lab_at"] <= record.known_until
            if record
            else False
        )
        if not row["origin"]:
            row |= _predicted_now(model, log.history, unit, tapped_at, key)
        own = planner.predictor.prepare(planner.history.cases(np.array([at])))
        like = planner.nearest(own, ~own.cleaned.blank, other_than=at)[0]
        shown = [name for name in LIKE_SIGNALS if name in planner.history.inputs] or planner.state.practice.signals[:4]
        tables["Like heats"] = like_table(planner, like, [signals[name] for name in shown], site.plant)
        similar = named(like_heats(planner, like))

    notes = [
        why(row) if row["predicted_ppm"] > 0 else "",
        say(
            "converter.provenance",
            origin=row["origin"],
            model_id=fixed(row["model_id"]),
            serving_id=record and record.id,
            trained_on=trained_on,
        ),
        say("converter.usual_of", heats=len(alike), grade=row["grade"]),
        say("converter.namesakes", others=[f"{site.plant.local(tap)} {name}".strip() for _, tap, name in others])
        if others
        else "",
    ]
    names = [
        "grade",
        "regime",
        "limit_ppm",
        "actual_ppm",
        "actual_above",
        "over_limit",
        "predicted_ppm",
        "lower_ppm",
        "upper_ppm",
        "chance_over_limit",
        "unfamiliar",
        "origin",
        "reasons",
    ]
    exact = {
        "heat_id": row["number"],
        "tapped_at": tapped_at.tz_convert(site.plant.zone),
        **{name: row[name] for name in names},
    }
    exact |= {"trained_on": bool(trained_on), "suspect": ", ".join(suspect.index), "similar_cases": similar}
    more = categories.to_dict() | values.iloc[at].to_dict() | usual.iloc[1].add_prefix("usual_").to_dict()
    return Answer(
        say("converter.heat", heat=row, tapped=site.plant.local(tapped_at)),
        pd.DataFrame([exact | {str(name): value for name, value in more.items() if name not in exact}]),
        {title: table for title, table in tables.items() if len(table)},
        [note for note in notes if note],
        heat_tiles(row),
        [
            Item(Concern.WATCH, say("converter.suspect", signal=signals[str(name)], value=value))
            for name, value in suspect.items()
        ],
    )


def heat_tiles(row: dict[Any, Any]) -> list[Tile]:
    """Returns the key figures of a row of the heat log."""
    limit = f"limit {plain(row['limit_ppm'])}" if row["limit_ppm"] > 0 else "no limit in the plant file"
    interval = f"90% within {fixed(row['lower_ppm'])} to {fixed(row['upper_ppm'])}" if row["lower_ppm"] > 0 else ""
    at_risk = Concern.ACT if row["pending"] and row["flagged"] else Concern.NONE
    return [
        Tile("Lab P, ppm", lab_result(row), limit, Concern.ACT if row["over_limit"] else Concern.NONE),
        Tile("Predicted P, ppm", fixed(row["predicted_ppm"]), interval),
        Tile("Chance over the limit", chance(row["chance_over_limit"]), "", at_risk),
    ]


def _find(
    connection: Connection, site: Site, unit: Converter, number: str, vessel: str | None
) -> list[tuple[Any, ...]]:
    """The key, tap time and vessel of each heat with the number, the newest first."""
    found = find_heats(connection, unit, number.strip())[["heat_id", "tapped_at", "vessel"]]
    found = found[found["tapped_at"] <= site.as_of]
    if found.empty:
        count, ends = heat_predictions.heats_on_record(connection, unit, site.as_of)
        span = " to ".join(f"{each} ({site.plant.local(tap)})" for each, tap in ends)
        raise InputError(
            f"{unit.name} has no heat {number!r}. It has {f'{count:,} heats, from {span}' if count else 'no heats'}."
        )
    chosen = found[found["vessel"].map(plain_number) == plain_number(vessel)] if vessel else found
    if chosen.empty:
        raise InputError(
            f"Heat {number} is not of vessel {vessel!r}, but of {listed(set(found['vessel']) - {''}) or 'none'}."
        )
    return list(chosen.itertuples(index=False, name=None))


def _model(connection: Connection, site: Site, unit: Converter) -> tuple[ModelRecord | None, Model | None]:
    """A question about a heat never waits for a refit."""
    if record := registry.model_known_at(connection, unit.name, site.as_of):
        with suppress(UnloadableModel):
            return record, open_model(connection, kind_of(unit), record)
    return None, None


def _predicted_now(model: Model, heats: Heats, unit: Converter, tapped_at: datetime, key: str) -> dict[str, Any]:
    # The model's residuals are all later than a heat that it trained on, and still tell its errors best.
    residuals = model.state["residuals"] | {"known_at_s": [0] * len(model.state["residuals"]["scaled"])}
    model = replace(model, state=model.state | {"residuals": residuals})
    rows = system.predict(model, heats.known_before(tapped_at + INSTANT), unit, tapped_at).rows
    row = rows[rows["heat_id"] == key].rename(columns=heat_predictions.STORED_NAMES).iloc[0].to_dict()
    return {str(name): value for name, value in row.items()} | {
        "reasons": worded([row["reasons"]], unit)[0],
        "flagged": row["chance_over_limit"] >= FLAG_CHANCE,
    }


def _card(
    values: "pd.Series[float]", usual: pd.DataFrame, suspect: list[str], signals: dict[str, Signal]
) -> pd.DataFrame:
    rows = []
    for name, value, (low, median, high) in zip(values.index, values, usual.to_numpy().T, strict=True):
        remark = "suspect" if name in suspect else "low" if value < low else "high" if value > high else ""
        rows.append(
            (
                with_unit(signals[name]),
                plain(value, 4),
                plain(median, 4),
                f"{plain(low, 4)} to {plain(high, 4)}",
                remark,
            )
        )
    return pd.DataFrame(rows, columns=["Input", "This heat", "Usual", "Usual range", "Remark"])
