"""Advances the simulated plant, and stores what it measured."""

from datetime import UTC, datetime, timedelta

from db.latest import latest_time
from models.advice.metallurgy import FLUXES
from plant.records import Batch
from simulator.converter import CREWS, Change, Shop, simulate_converter
from simulator.furnace import simulate_furnace
from tasks.site import Site
from tasks.units import kind_of

LATE_LABS = timedelta(days=3)
TRIAL_FACTOR = 0.85


def advance(site: Site, start: datetime, until: datetime, *, crews: bool = False) -> None:
    """Stores what the plant measured up to `until`. The simulation repeats exactly, so a later call only adds to it.

    A converter runs the trials of the plant file, with 15% less of each signal that they change.
    """
    with site.engine.begin() as connection:
        for seed, furnace in enumerate(site.plant.furnaces.values()):
            readings = simulate_furnace(start, until, seed)
            stored_until = latest_time(connection, furnace) or start
            kind_of(furnace).store(connection, Batch(readings[readings.index >= stored_until]), until)
        for seed, converter in enumerate(site.plant.converters.values()):
            changes = [
                Change(signal, TRIAL_FACTOR, trial.start, trial.end or datetime.max.replace(tzinfo=UTC), trial.grades)
                for trial in converter.trials
                for signal in trial.changes
                if signal in (*FLUXES, "ar_total_nm3")
            ]
            heats = simulate_converter(start, until, seed, shop=Shop(crews=CREWS if crews else {}, changes=(*changes,)))
            stored_until = latest_time(connection, converter) or start
            kind_of(converter).store(connection, Batch(heats[heats["tapped_at"] >= stored_until - LATE_LABS]), until)
