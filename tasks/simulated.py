"""Advances the simulated plant, and stores what it measured."""

from datetime import datetime, timedelta

from db.latest import latest_time
from plant.records import Batch
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace
from tasks.site import Site
from tasks.units import kind_of

LATE_LABS = timedelta(days=3)


def advance(site: Site, start: datetime, until: datetime) -> None:
    """The simulation repeats exactly from `start`, so a later `until` only adds to what is stored."""
    with site.engine.begin() as connection:
        for seed, furnace in enumerate(site.plant.furnaces.values()):
            readings = simulate_furnace(start, until, seed)
            stored_until = latest_time(connection, furnace) or start
            kind_of(furnace).store(connection, Batch(readings[readings.index >= stored_until]), until)
        for seed, converter in enumerate(site.plant.converters.values()):
            heats = simulate_converter(start, until, seed)
            stored_until = latest_time(connection, converter) or start
            kind_of(converter).store(connection, Batch(heats[heats["tapped_at"] >= stored_until - LATE_LABS]), until)
