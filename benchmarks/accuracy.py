"""Loads a unit's data as a user would, and hands it to the comparison for its kind."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import furnace, heats
from benchmarks.installation import TUYERE, Tables, installation, measure, progress
from benchmarks.simulated import Exports, write_plant_file
from plant.config import Furnace
from plant.shifts import plant_time
from service import session
from tasks.history import load_history
from tasks.units import kind_of

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SIMULATED_UNTIL = datetime(2026, 1, 1, tzinfo=UTC)
SHARE_BEFORE_CUT = 0.8


def on_simulator() -> Tables:
    exports, tables = Exports.simulate(SIMULATED_UNTIL), {}
    with installation() as home:
        write_plant_file(home)
        for unit, rows in exports.rows.items():
            cut = rows.iloc[:, 0].quantile(SHARE_BEFORE_CUT).ceil("h")
            tables |= _compare(unit, [exports.write(home, unit)], str(cut))
    return tables


def on_files(plant_file: Path, unit: str, files: list[Path], cut: str) -> Tables:
    with installation() as home:
        shutil.copyfile(plant_file, home / "plant.toml")
        return _compare(unit, files, cut)


def _compare(name: str, files: list[Path], cut: str) -> Tables:
    progress(f"comparing models of {name}")
    measure(TUYERE, "import", name, *files)
    site = session.site()
    unit = site.plant.unit(name)
    with site.engine.connect() as connection:
        history = load_history(connection, kind_of(unit), EPOCH, site.now)
    compare = furnace.compare if isinstance(unit, Furnace) else heats.compare
    label = f"{name}{' (simulated)' if site.plant.simulated else ''} from {cut}"
    tables = compare(history, unit, plant_time(cut, site.plant.zone))
    return {f"{label}: {title}": table for title, table in tables.items()}
