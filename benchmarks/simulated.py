"""Exports of the simulated plant, at the papers' sizes or a multiple of them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from subprocess import check_output

import pandas as pd

from benchmarks.installation import TUYERE
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace

PAPER_HOURS, PAPER_HEATS = 4368, 5102
# Another seed than the demo's and the tests', on which the defaults were developed.
SEED = 7


@dataclass(frozen=True)
class Exports:
    """Each unit's rows, with their time in the first column."""

    rows: dict[str, pd.DataFrame]

    @classmethod
    def simulate(cls, end: datetime, scale: int = 1, heats_per_day: int = 28) -> Exports:
        readings = simulate_furnace(end - timedelta(hours=scale * PAPER_HOURS), end, SEED).reset_index()
        first_tap = end - timedelta(days=scale * PAPER_HEATS / heats_per_day)
        heats = simulate_converter(first_tap, end, SEED, heats_per_day)
        return cls({"BF1": readings, "BOF1": heats.set_index("tapped_at").reset_index()})

    def write(self, home: Path, unit: str, after: datetime | None = None, until: datetime | None = None) -> Path:
        rows = self.rows[unit]
        times = rows.iloc[:, 0]
        path = home / f"{unit}.csv"
        rows[times.between(after or times.min(), until or times.max())].to_csv(path, index=False)
        return path


def write_plant_file(home: Path, command: str = TUYERE) -> None:
    """The demo's plant file, in the version of `command`. The training windows hold the whole history, however long."""
    script = "from simulator.plant_file import PLANT_FILE; print(PLANT_FILE)"
    text = check_output([Path(command).with_name("python"), "-c", script], cwd=home, encoding="utf-8")
    for table in ("[furnaces.BF1]", "[converters.BOF1]"):
        text = text.replace(table, f"{table}\ntraining_days = 3650")
    (home / "plant.toml").write_text(text, encoding="utf-8")
