"""Replays history through the production code, and stores the predictions as `replay`."""

import re
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta

import pandas as pd

from db.operations import latest_time
from db.predictions import delete_replays, scored_predictions, store_predictions
from models.common.contracts import Predictions
from models.common.metrics import score
from plant.config import Furnace
from plant.errors import InputError, NotEnoughData
from tasks.fitting import Fit, Order, fit, lineage_of
from tasks.history import INSTANT, AnyUnit, load_history, system_of, training_history
from tasks.site import Site, log
from tasks.training import save_fit


@dataclass(frozen=True)
class Replay:
    note: str
    tables: dict[str, pd.DataFrame]


def parse_cadence(text: str) -> timedelta | None:
    if text.strip().lower() == "never":
        return None
    match = re.fullmatch(r"([1-9]\d{0,3})\s*([dh])", text.strip().lower())
    if not match:
        raise InputError(
            f"{text!r} is not a retraining interval. Write a number of days or hours, as 7d or 36h, or never."
        )
    return int(match[1]) * timedelta(days=1) if match[2] == "d" else timedelta(hours=int(match[1]))


def backtest(site: Site, unit: AnyUnit, start: datetime, refit_every: timedelta | None) -> Replay:
    """Searches once, on what was known before `start`. Nothing is stored until the whole replay has run."""
    with site.engine.connect() as connection:
        latest = latest_time(connection, unit, site.now)
    if latest is None or latest < start:
        ending = f"it ends at {site.plant.local(latest)}" if latest else "none is stored"
        raise NotEnoughData(f"there is no data from {site.plant.local(start)} on: {ending}.")
    cuts = list(pd.date_range(start, latest, freq=refit_every)) if refit_every else [start]
    system = system_of(unit)
    stages: list[tuple[Order, Fit, Predictions]] = []
    lineages = []
    for cut, next_cut in zip(cuts, [*cuts[1:], site.now + INSTANT], strict=True):
        log.info("%s: replaying from %s (%d of %d)", unit.name, site.plant.local(cut), len(stages) + 1, len(cuts))
        with site.engine.connect() as connection:
            known = training_history(connection, unit, cut - INSTANT)
            ahead = load_history(connection, unit, cut - system.LOOKBACK, next_cut - INSTANT, known_by=cut - INSTANT)
        order = (
            Order(unit, known, stages[0][1].training.model.recipe)
            if stages
            else Order(unit, known, search_because="backtest")
        )
        result = fit(order)
        lineages.append(lineage_of(site, order, result, "backtest"))
        predictions = system.predict(result.training.model, ahead, unit, cut)
        # Only the record is stored, so a long replay need not hold every history and booster.
        training = replace(result.training, model=replace(result.training.model, state={}, estimators={}), findings={})
        stages.append((replace(order, history=pd.DataFrame()), replace(result, training=training), predictions))

    with site.engine.begin() as connection:
        delete_replays(connection, unit, start)
        search_id = None
        for (order, result, predictions), lineage in zip(stages, lineages, strict=True):
            model_id = save_fit(connection, order, result, replace(lineage, search_model_id=search_id))
            search_id = search_id or model_id
            store_predictions(connection, unit, predictions, model_id, only_gaps=False)
        replayed = scored_predictions(connection, unit, start, replays=True)
    first = stages[0][1].training
    tables = {
        "validation before the start": first.metrics.dropna(axis=1, how="all").drop(columns="served"),
        "replay": _scores(replayed, unit),
    }
    return Replay(f"{len(replayed):,} predictions stored as replay ({first.model.recipe['summary']}).", tables)


def _scores(replayed: pd.DataFrame, unit: AnyUnit) -> pd.DataFrame:
    """Beside the naive baseline, on the same rows."""
    segments = dict(list(replayed.groupby("segment")))
    if not isinstance(unit, Furnace):
        segments["all"] = replayed
    rows = []
    for segment, part in segments.items():
        ours = score(part["actual"], part["predicted"], interval=(part["lower"], part["upper"]))
        naive = score(part["actual"], part["baseline"])
        paired = score(part["actual"].where(part["baseline"].notna()), part["predicted"])
        ratio = paired.rmse / naive.rmse if naive.rmse else float("nan")
        rows.append({"segment": segment, **asdict(ours), "naive_mae": naive.mae, "rmse_to_naive": ratio})
    return pd.DataFrame(rows).dropna(axis=1, how="all")
