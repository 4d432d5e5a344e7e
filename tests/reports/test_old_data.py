from datetime import UTC, datetime

import pandas as pd
import pytest

from db.engine import open_database
from db.observations import store_batch
from plant.loading import parse_plant
from plant.records import Batch
from plant.settings import Settings
from tasks.reporting import issue_report
from tasks.site import Site
from tasks.timetable import FINISHED_BY

PLANT = parse_plant('name = "Test Works"\ntimezone = "Europe/Berlin"\n[furnaces.BF1]\n')
NOW = datetime(2025, 3, 3, 12, tzinfo=UTC)
CASES = {
    "the last full shift": ("shift", 30, "2024-05-10 14:00"),
    "the last full month": ("monthly", 30, "2024-05-01 00:00"),
    "a month begun, for want of a full one": ("monthly", 2, "2024-06-01 00:00"),
}


@pytest.mark.parametrize(("kind", "days", "as_of"), CASES.values(), ids=CASES)
def test_an_empty_report_names_the_as_of_that_has_data(new_database, tmp_path, kind, days, as_of):
    engine = open_database(new_database())
    times = pd.date_range(end="2024-05-10 15:00Z", periods=24 * days, freq="h", name="time", unit="us")
    with engine.begin() as connection:
        store_batch(connection, PLANT.unit("BF1"), Batch(pd.DataFrame({"permeability": 25.0}, times)), NOW)

    def notes(moment):
        site = Site(Settings(home=tmp_path), PLANT, engine, NOW, moment)
        return " ".join(issue_report(site, kind, FINISHED_BY[kind](PLANT, moment)).shell_advice)

    assert f"tuyere run {kind}-report --as-of '{as_of}'" in notes(NOW)
    assert "--as-of" not in notes(datetime.fromisoformat(as_of).replace(tzinfo=PLANT.zone))
    engine.dispose()
