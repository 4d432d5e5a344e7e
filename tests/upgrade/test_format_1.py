"""A simulated plant as version 0.1 (commit 736825b: schema 0001, model format 1) stored it.

`format-1/` holds that version's backup and plant file. `rows.zip` holds what its views showed, and what it went on to
predict for the last twelve hours, which are stored but not scored.
"""

import os
import subprocess
import zipfile
from dataclasses import replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import pandas as pd
import psycopg
import pytest

from db.engine import open_database
from plant.settings import Settings
from tasks.scoring import score
from tasks.site import open_site
from tasks.training import retrain
from tests.service.works import TUYERE

FIXTURE = Path(__file__).with_name("format-1")
RECORDED = zipfile.ZipFile(FIXTURE / "rows.zip")
SCORED_UNTIL = datetime(2024, 12, 1, 7, 35, tzinfo=UTC)
NOW = datetime(2024, 12, 1, 19, 35, tzinfo=UTC)
VIEWS = [Path(name).stem for name in RECORDED.namelist() if name.startswith("views/")]


def site_of(url, home):
    (home / "plant.toml").write_bytes((FIXTURE / "plant.toml").read_bytes())
    return replace(open_site(settings=Settings(home=home, database_url=url)), now=NOW, as_of=NOW)


@pytest.fixture(scope="module")
def upgraded(new_database, tmp_path_factory):
    home, url = tmp_path_factory.mktemp("format-1"), new_database()
    (home / "plant.toml").write_bytes((FIXTURE / "plant.toml").read_bytes())
    environment = os.environ | {"TUYERE_HOME": str(home), "TUYERE_DATABASE_URL": url}
    subprocess.run([TUYERE, "restore", FIXTURE / "backup.dump"], env=environment, check=True)
    site_of(url, home).engine.dispose()
    return url


@pytest.fixture
def copy(upgraded, new_database):
    url = new_database(like=upgraded)
    yield url
    open_database(url).dispose()


def assert_same_rows(url, recorded_name, source, leaving_out=()):
    recorded = pd.read_csv(RECORDED.open(recorded_name)).drop(columns=list(leaving_out), errors="ignore")
    query = f"copy (select {', '.join(recorded.columns)} from {source}) to stdout (format csv, header)"
    with psycopg.connect(url, options="-c timezone=UTC") as connection, connection.cursor().copy(query) as rows:
        found = pd.read_csv(BytesIO(b"".join(map(bytes, rows))))
    order = [*recorded.select_dtypes(exclude="float"), *recorded.select_dtypes("float")]
    pd.testing.assert_frame_equal(
        *(each.sort_values(order, ignore_index=True) for each in (found, recorded)), rtol=1e-9
    )


@pytest.mark.parametrize("view", VIEWS)
def test_each_view_has_the_same_rows(upgraded, view):
    assert_same_rows(upgraded, f"views/{view}.csv", f"tuyere.{view}")


@pytest.mark.parametrize(
    ("unit", "view", "time"),
    [("BF1", "permeability_predictions", "issued_at"), ("BOF1", "phosphorus_predictions", "tapped_at")],
)
def test_the_stored_models_go_on_with_the_same_predictions(copy, tmp_path, unit, view, time):
    site = site_of(copy, tmp_path)
    score(site, site.plant.unit(unit))
    # New reasons are worded otherwise; see the changelog.
    assert_same_rows(copy, f"next/{view}.csv", f"tuyere.{view} where {time} > '{SCORED_UNTIL}'", ["reasons"])


def test_the_stored_recipes_are_refitted_without_a_search(copy, tmp_path):
    site = site_of(copy, tmp_path)
    assert [retrain(site, unit).action for unit in site.units()] == ["promoted", "promoted"]
    with psycopg.connect(copy) as connection:
        champions = "select format_version, search_model_id from tuyere.models where is_champion order by unit"
        assert connection.execute(champions).fetchall() == [(2, 1), (2, 3)]
