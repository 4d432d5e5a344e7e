"""Answers `tuyere heat`: all about one stored heat."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db import heat_predictions
from db.heats import find_heats
from models.common.contracts import Floats
from models.phosphorus.features import BALANCE_FEATURES, MAIN_FLUXES, feature_signals, features_of
from plant.catalogue import Signal
from plant.config import Converter, Unit
from plant.errors import InputError
from plant.identity import plain_number
from reports.converter.heat_list import lab_result, why
from reports.converter.shift_charges import charged_and_advised
from reports.document import Concern, Item, Tile
from tasks.answers import Answer
from tasks.heat_book import HeatBook, Row, month_of
from tasks.heat_words import like_heats, like_table, named
from tasks.site import Site
from templates.sentences import say
from templates.wording import chance, fixed, listed, plain, with_unit

LIKE_SIGNALS = ["hot_metal_si_pct", "hot_metal_p_pct", "lime_kg", "end_temp_c"]
FIGURES = [
    *("grade", "regime", "limit_ppm", "actual_ppm", "actual_above", "over_limit", "predicted_ppm", "lower_ppm"),
    *("upper_ppm", "chance_over_limit", "unfamiliar", "origin", "reasons"),
]
CARD = ["Input", "This heat", "Usual", "Usual range", "Remark"]

type OpenBook = Callable[[Connection, Site, Converter, datetime], HeatBook]


def heat(
    connection: Connection,
    site: Site,
    unit: Unit,
    number: str,
    vessel: str | None = None,
    open_book: OpenBook = HeatBook,
) -> Answer:
    """Returns the heat's record, prediction, result and advice. Of heats that share the number, it is the latest.

    A caller that asks often gives an `open_book` that keeps the months loaded.
    """
    if not isinstance(unit, Converter):
        raise InputError(f"{unit.name} is not a converter, and has no heats.")
    (key, tapped_at, _), *others = _find(connection, site, unit, number, vessel)
    book, signals = open_book(connection, site, unit, month_of(tapped_at)), feature_signals(unit) | unit.measured
    if key not in book.places:
        book = HeatBook(connection, site, unit, month_of(tapped_at))
    at = book.places[key]
    row, (alike, usual), suspect = book.row(at), book.usual(at), book.suspects.iloc[at].dropna().to_dict()
    categories = {name: text for name, text in book.categories.get(key, {}).items() if text}
    spoilt = BALANCE_FEATURES if any(features_of(str(name)) & set(MAIN_FLUXES) for name in suspect) else ()
    card = {
        name: _card_row(signals[name], value, deciles, is_suspect=name in suspect or name in spoilt)
        for name, value, deciles in zip(book.names, book.values[at], usual.T, strict=True)
    }
    inputs = [[unit.category_label(name), text, "", "", ""] for name, text in categories.items()]
    inputs += [cells for name, cells in card.items() if name not in BALANCE_FEATURES]
    charge = book.charges.get(key)
    amounts = charged_and_advised(charge) if charge else {}
    tables = {
        "The advised charge": _charge_table(charge, signals) if charge and amounts else pd.DataFrame(),
        "Inputs": pd.DataFrame(inputs, columns=CARD, dtype=object),
        "Slag balance": pd.DataFrame([card[name] for name in card if name in BALANCE_FEATURES], None, CARD, object),
    }
    similar, trained_on = "", book.was_trained_on(at, row)
    if planner := book.planner:
        like = book.like(at)
        shown = [name for name in LIKE_SIGNALS if name in planner.history.inputs] or planner.state.practice.signals[:4]
        tables["Like heats"] = like_table(planner, like, [signals[name] for name in shown], site.plant)
        similar = named(like_heats(planner, like))

    serving_id = book.record.id if book.record and planner else None
    namesakes = [f"{site.plant.local(tap)} {name}".strip() for _, tap, name in others]
    notes = [
        why(row) if row["predicted_ppm"] > 0 else "",
        say(
            "converter.provenance",
            origin=row["origin"],
            model_id=fixed(row["model_id"]),
            serving_id=serving_id,
            trained_on=trained_on,
        ),
        say("heat.advice", is_stored=bool(amounts), origin=charge and charge["origin"]),
        say("converter.usual_of", heats=alike, grade=row["grade"]),
        say("converter.namesakes", others=namesakes) if others else "",
    ]
    exact = {"heat_id": row["number"], "tapped_at": tapped_at.tz_convert(site.plant.zone)}
    exact |= {name: row[name] for name in FIGURES}
    exact |= {"trained_on": trained_on, "suspect": ", ".join(map(str, suspect)), "similar_cases": similar}
    more = categories | dict(zip(book.names, book.values[at], strict=True))
    more |= {f"usual_{name}": median for name, median in zip(book.names, usual[1], strict=True)}
    more |= {f"advised_{name}": advised for name, (_, advised) in amounts.items()}
    return Answer(
        say("converter.heat", heat=row, tapped=site.plant.local(tapped_at)),
        pd.DataFrame([exact | {name: value for name, value in more.items() if name not in exact}]),
        {title: table for title, table in tables.items() if len(table)},
        [note for note in notes if note],
        heat_tiles(row),
        [
            Item(Concern.WATCH, say("converter.suspect", signal=signals[str(name)], value=value))
            for name, value in suspect.items()
        ],
    )


def heat_tiles(row: Row) -> list[Tile]:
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


def _card_row(signal: Signal, value: float, deciles: Floats, *, is_suspect: bool) -> list[str]:
    low, median, high = deciles
    remark = "suspect" if is_suspect else "low" if value < low else "high" if value > high else ""
    return [with_unit(signal), plain(value, 4), plain(median, 4), f"{plain(low, 4)} to {plain(high, 4)}", remark]


def _charge_table(charge: Row, signals: dict[str, Signal]) -> pd.DataFrame:
    rows = [
        [with_unit(signals[name]), *(plain(each, 4) for each in pair)]
        for name, pair in charged_and_advised(charge).items()
    ]
    rows.append(
        ["Chance over the limit, before the blow", chance(charge["chance_charged"]), chance(charge["chance_advised"])]
    )
    return pd.DataFrame(rows, columns=["Control", "Charged", "Advised"], dtype=object)
