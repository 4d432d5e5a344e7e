"""Replays history through the production code, and stores the predictions as `replay`."""

import re
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from math import nan

import pandas as pd

from db.latest import latest_time
from models.common.contracts import INSTANT
from models.common.metrics import score
from plant.config import Unit
from plant.errors import InputError, NotEnoughData
from tasks.answers import Answer
from tasks.fitting import FitRequest, fit, lineage_of
from tasks.history import load_history, training_history
from tasks.site import Site, log
from tasks.training import save_fit
from tasks.units import AnyKind, kind_of
from templates.sentences import say
from templates.wording import figure, percent


def parse_cadence(text: str) -> timedelta | None:
    """Returns the time between refits, or None for "never"."""
    if text.strip().lower() == "never":
        return None
    # pandas alone would read "7" as nanoseconds and "1m" as a minute.
    if not (match := re.fullmatch(r"([1-9]\d{0,3})\s*([dh])", text.strip().lower())):
        raise InputError(
            f"{text!r} is not a retraining interval. Write a number of days or hours, as 7d or 36h, or never."
        )
    return int(match[1]) * timedelta(hours=24 if match[2] == "d" else 1)


def backtest(site: Site, unit: Unit, start: datetime, refit_every: timedelta | None) -> Answer:
    """Returns the replay's errors. It searches once, before `start`, and stores nothing until it has run whole."""
    with site.engine.connect() as connection:
        latest = latest_time(connection, unit, site.now)
    if latest is None or latest < start:
        ending = f"it ends at {site.plant.local(latest)}" if latest else "none is stored"
        raise NotEnoughData(f"there is no data from {site.plant.local(start)} on: {ending}.")
    cuts = list(pd.date_range(start, latest, freq=refit_every)) if refit_every else [start]
    kind, recipe, stages = kind_of(unit), None, []
    for number, (cut, next_cut) in enumerate(zip(cuts, [*cuts[1:], site.now + INSTANT], strict=True), 1):
        log.info("%s: replaying from %s (%d of %d)", unit.name, site.plant.local(cut), number, len(cuts))
        with site.engine.connect() as connection:
            request = FitRequest(kind, training_history(connection, kind, cut - INSTANT), recipe)
            ahead = load_history(connection, kind, cut - kind.lookback, next_cut - INSTANT, known_by=cut - INSTANT)
        result = fit(request)
        model, recipe = result.training.model, result.training.model.recipe
        # Only the record is stored, so a long replay need not hold every history and booster.
        record = replace(result.training, model=replace(model, state={}, estimators={}), findings={})
        lineage = lineage_of(site, request, result, "backtest")
        stages.append((replace(result, training=record), lineage, kind.predict(model, ahead, cut)))

    with site.engine.begin() as connection:
        kind.delete_replays(connection, start)
        search_id = None
        for result, lineage, predictions in stages:
            model_id = save_fit(connection, request, result, replace(lineage, search_model_id=search_id))
            search_id = search_id or model_id
            kind.store_predictions(connection, predictions, model_id, only_gaps=False)
        replayed = kind.scored(connection, start, replays=True)
    kind.catch_up(site)
    stored = say("models.replay_stored", count=len(replayed), summary=model.recipe["summary"])
    return replace(_assess(kind, replayed, site.plant.local(start), site.plant.local(latest)), notes=[stored])


def _assess(kind: AnyKind, replayed: pd.DataFrame, first: str, last: str) -> Answer:
    """Each segment's errors beside the naive baseline's, on the same rows."""
    segments = dict(list(replayed.groupby("segment")))
    segments.setdefault(kind.headline_segment, replayed)
    rows = {}
    for segment, part in segments.items():
        ours = score(part["actual"], part["predicted"], interval=(part["lower"], part["upper"]))
        naive = score(part["actual"], part["baseline"])
        paired = score(part["actual"].where(part["baseline"].notna()), part["predicted"])
        ratio = paired.rmse / naive.rmse if naive.rmse else nan
        rows[segment] = {"segment": segment, **asdict(ours), "naive_mae": naive.mae, "rmse_to_naive": ratio}
    scores, headline, name = pd.DataFrame(rows.values()), rows[kind.headline_segment], kind.unit.name
    if not headline["rows"]:
        return Answer(say("models.nothing_replayed", unit=name, first=first), scores)
    shown = pd.DataFrame(
        {
            "Segment": scores["segment"],
            "Rows": scores["rows"],
            "MAE": scores["mae"].map(figure),
            "Naive MAE": scores["naive_mae"].map(figure),
            "RMSE over naive": scores["rmse_to_naive"].map(figure),
            "Inside 90% interval": scores["coverage"].map(percent),
        }
    )
    verdict = say("models.replayed", unit=name, first=first, last=last, scores=headline, error_unit=kind.error_unit)
    return Answer(verdict, scores.dropna(axis=1, how="all"), {f"{name}: errors in {kind.error_unit}": shown})
