"""Keeps `charge_advice` whole: every predicted heat gets what it would have been advised before its blow."""

from contextlib import suppress
from datetime import timedelta

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db import charges, registry
from db.engine import lock_until_commit
from db.registry import ModelRecord
from models.phosphorus.history import History
from models.phosphorus.serving.planner import Planner
from plant.errors import NotEnoughData
from plant.records import Heats
from tasks.history import load_history, training_history
from tasks.serving import recipe_of, serving_model
from tasks.site import Site, log
from tasks.units.contract import Loaded
lazy from models.advice.charges.adviser import Adviser, Status
lazy from models.advice.charges.controls import require_enough
lazy from models.advice.charges.model import ChargeModel
lazy from models.advice.charges.pulpit import ChargeTable
lazy from models.phosphorus.training import planner_before
lazy from tasks.units.converter import ConverterKind

LONGEST_INHERITANCE = timedelta(days=7)
"""After a search. The effects of the controls rest on thousands of heats, and a night adds a few dozen."""
SHORTEST_BLOCK = timedelta(days=28)
MOST_BLOCKS = 12
"""Heats of earlier models are advised in blocks, each from one fit on the heats before it."""


def catch_up(site: Site, kind: ConverterKind, loaded: Loaded[Heats] | None) -> None:
    """Stores the serving model's charge model, and the advice for each predicted heat that lacks it.

    That is the newest heats in an hourly run, and all of them after a backtest or a change of a price or a limit.
    """
    unit = kind.unit
    if not any(grade.turndown_limit_ppm for grade in unit.grades.values()):
        return
    with suppress(NotEnoughData):
        loaded = loaded or Loaded(*serving_model(site, kind))
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"predictions {unit.name}")
        wanting = charges.unadvised(connection, unit, site.as_of)
        if loaded:
            record = loaded.record
            newest = (wanting["model_id"] == record.id) & (wanting["tapped_at"] > record.trained_until)
            adviser = _serving_adviser(connection, site, kind, loaded, wanting["tapped_at"][newest])
            _store(connection, kind, adviser, wanting[newest])
            wanting = wanting[~newest]
        for _, of_origin in wanting.groupby("origin"):
            for _, block in of_origin.groupby(_block_numbers(of_origin)):
                _store(connection, kind, _earlier_adviser(connection, site, kind, block), block)


def _serving_adviser(
    connection: Connection, site: Site, kind: ConverterKind, loaded: Loaded[Heats], taps: pd.Series
) -> Adviser | None:
    """None where there is too little to learn from, or no heat to advise."""
    record, model, heats = loaded.record, loaded.model, loaded.history
    stored = charges.load_charge_model(connection, kind.unit, record.id)
    if stored := stored or _inherit(connection, site, kind, record):
        if taps.empty:
            return None
        if heats is None or loaded.since != taps.min():
            heats = load_history(connection, kind, taps.min() - kind.lookback, site.as_of)
        return Adviser(stored, Planner.of(model, heats, kind.unit), kind.unit)
    try:
        adviser = Adviser.fit(Planner.of(model, training_history(connection, kind, site.as_of), kind.unit), kind.unit)
    except NotEnoughData:
        return None
    charges.store_charge_model(connection, kind.unit, record.id, adviser.model, ChargeTable.of(adviser))
    return adviser


def _inherit(connection: Connection, site: Site, kind: ConverterKind, record: ModelRecord) -> ChargeModel | None:
    """Passes the last champion's charge model on to a refit of the same recipe, unless a grade is new to it."""
    unit, earlier = kind.unit, registry.predecessor(connection, record)
    if earlier is None or earlier.search_model_id != record.search_model_id:
        return None
    searched_until = registry.record(connection, record.search_model_id).trained_until
    if not earlier.trained_until <= record.trained_until <= searched_until + LONGEST_INHERITANCE:
        return None
    model = charges.load_charge_model(connection, unit, earlier.id)
    table = charges.load_charge_table(connection, unit, earlier.id)
    grades = load_history(connection, kind, earlier.trained_until, record.trained_until, site.as_of).inputs["grade"]
    if model is None or table is None or not grades.isin(model.like_grade).all():
        return None
    charges.store_charge_model(connection, unit, record.id, model, table)
    return model


def _block_numbers(wanting: pd.DataFrame) -> pd.Series[int]:
    """A block begins where another model took over, unless the one before it is still short."""
    taps = wanting["tapped_at"]
    shortest = max(SHORTEST_BLOCK, (taps.max() - taps.min()) / MOST_BLOCKS)
    starts = [taps.min()]
    for tap in taps[wanting["model_id"].diff() != 0]:
        if tap - starts[-1] >= shortest:
            starts.append(tap)
    return pd.Series(pd.DatetimeIndex(starts).searchsorted(taps, side="right"), wanting.index)


def _earlier_adviser(connection: Connection, site: Site, kind: ConverterKind, block: pd.DataFrame) -> Adviser | None:
    """The model that predicted the block's first heat may keep only its record, so its recipe is fitted again."""
    unit, first, last = kind.unit, block["tapped_at"].iloc[0], block["tapped_at"].iloc[-1]
    recipe = recipe_of(kind, registry.record(connection, int(block["model_id"].iloc[0])))
    heats = load_history(connection, kind, first - timedelta(days=unit.training_days), last, site.as_of)
    history = History(heats, unit)
    first_row = int(history.tapped_at.searchsorted(first))
    with suppress(NotEnoughData):
        if recipe and first_row < len(history):
            require_enough(history.inputs, history.targets(first_row), unit)
            log.info("%s: advising on the charge of the heats from %s", unit.name, site.plant.local(first))
            return Adviser.fit(planner_before(history, recipe, first_row), unit)
    return None


def _store(connection: Connection, kind: ConverterKind, adviser: Adviser | None, heats: pd.DataFrame) -> None:
    """A heat without advice is stored too, so that the next run does not try it again."""
    for origin, part in heats.groupby("origin"):
        rows = part[["heat_id", "model_id", "version"]].reset_index(drop=True)
        if adviser is None:
            empty = dict.fromkeys(("signals", "charged", "advised", "usual"), pd.Series([[]] * len(rows)))
            rows = rows.assign(status=str(Status.NO_MODEL), **empty)
        else:
            positions = pd.Index(adviser.planner.history.inputs["heat_id"]).get_indexer(pd.Index(rows["heat_id"]))
            order = np.argsort(positions)[np.sum(positions < 0) :]
            rows = rows.iloc[order].reset_index(drop=True).join(adviser.review(positions[order]))
        charges.store_advice(connection, kind.unit, str(origin), rows)
