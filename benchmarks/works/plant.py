"""A simulated works of many units: its plant file, its stored history and its own tables."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd
from sqlalchemy import text

from benchmarks.installation import progress
from plant import clock
from plant.records import Batch
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace
from simulator.plant_file import PLANT_FILE
from tasks.site import Site
from tasks.units import kind_of

HOUR = timedelta(hours=1)
IN_TABLES = timedelta(days=70)
"""The plant's tables hold what the nightly pull reads, and a little more."""
FIRST_SEED = 20


@dataclass(frozen=True)
class Size:
    furnaces: int
    converters: int
    years: float
    heats_per_day: int

    @property
    def units(self) -> list[str]:
        """The furnaces' names, then the converters'."""
        counts = {"BF": self.furnaces, "BOF": self.converters}
        return [f"{kind}{number}" for kind, count in counts.items() for number in range(1, count + 1)]


def plant_file(units: list[str]) -> str:
    """Returns a plant file with the demo's settings for each unit. No schedule fires in the next 40 minutes."""
    now = clock.now()
    furnace, converter = PLANT_FILE[PLANT_FILE.index("[furnaces.BF1]") :].split("[converters.BOF1]")
    tables = {"BF": furnace.removeprefix("[furnaces.BF1]"), "BOF": converter}
    shifts = ", ".join(f'{name} = "{now - (2 + 8 * back) * HOUR:%H}:00"' for back, name in enumerate("CBA"))
    content = f"""name = "Simulated Works"
timezone = "UTC"
simulated = true
currency = "EUR"
shifts = {{ {shifts} }}
schedules = {{ score_minute = {(now.minute - 1) % 60}, nightly = "{now - HOUR:%H:%M}", monthly_report = "00:00" }}
email.recipients = [{{ address = "control-room@example.com", reports = ["shift", "monthly", "warning"] }}]
"""
    for name in units:
        kind = name.rstrip("0123456789")
        content += f"""[{"furnaces" if kind == "BF" else "converters"}.{name}]
table = "works.{name.lower()}"
stale_after_h = 24
{tables[kind].replace(f".{kind}1", f".{name}")}"""
    return content


@dataclass(frozen=True)
class Feed:
    """Each unit's latest rows, with their time in the first column."""

    rows: dict[str, pd.DataFrame]
    end: datetime

    def deliver(self, site: Site, from_hours_ago: int, to_hours_ago: int) -> None:
        """Adds the rows between these hours before the end to the plant's tables."""
        with site.engine.begin() as connection:
            for name, rows in self.rows.items():
                ages = (self.end - rows.iloc[:, 0]) / HOUR
                chosen = rows[ages.between(to_hours_ago, from_hours_ago, inclusive="left")]
                chosen.to_sql(name.lower(), connection, schema="works", if_exists="append", index=False)


def store_history(site: Site, size: Size, hours_held_back: int) -> Feed:
    """Stores each unit's years up to so many hours ago, and returns the feed that brings the rest."""
    end = site.now.replace(minute=0, second=0, microsecond=0)
    start, until, latest = end - timedelta(days=round(365 * size.years)), end - hours_held_back * HOUR, {}
    for seed, unit in enumerate(site.units(), FIRST_SEED):
        progress(f"storing the history of {unit.name}")
        if unit.kind == "furnace":
            readings = simulate_furnace(start, end, seed)
            rows, stored = readings.reset_index(), readings.loc[:until]
        else:
            heats = simulate_converter(start, end, seed, size.heats_per_day)
            rows, stored = heats.set_index("tapped_at").reset_index(), heats[heats["tapped_at"] <= until]
        with site.engine.begin() as connection:
            kind_of(unit).store(connection, Batch(stored), end)
        latest[unit.name] = rows[rows.iloc[:, 0] > end - IN_TABLES]
    feed = Feed(latest, end)
    with site.engine.begin() as connection:
        connection.execute(text("create schema works"))
    feed.deliver(site, IN_TABLES // HOUR, hours_held_back)
    with site.engine.begin() as connection:
        connection.execute(text("analyze"))
    return feed
