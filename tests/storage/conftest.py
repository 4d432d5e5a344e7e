from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from db.engine import open_database
from db.frames import read_frame
from plant.settings import Settings
from plant.sources.options import ReadOptions
from tasks import ingest
from tasks.site import Site, follow_plant_file


@pytest.fixture(scope="session")
def migrated(new_database):
    url = new_database()
    open_database(url).dispose()
    return url


@pytest.fixture
def connection(migrated):
    """Whatever a test stores through it is rolled back."""
    engine = open_database(migrated)
    with engine.connect() as connection:
        yield connection
    engine.dispose()


@dataclass
class Works:
    """A plant whose clock moves on a minute with each command."""

    home: Path
    url: str
    now: datetime = datetime(2025, 6, 1, tzinfo=UTC)

    def edit(self, units, timezone="UTC"):
        (self.home / "plant.toml").write_text(f'name = "Test"\ntimezone = "{timezone}"\n{units}', encoding="utf-8")

    @property
    def site(self):
        self.now += timedelta(minutes=1)
        settings = Settings(home=self.home, database_url=self.url)
        site = Site(settings, settings.plant(), open_database(self.url), self.now, self.now)
        follow_plant_file(site)
        return site

    def load(self, unit, rows, name="export.csv", **options):
        rows.to_csv(self.home / name, index=False)
        site = self.site
        said = ingest.import_files(
            site, site.plant.unit(unit), [self.home / name], ReadOptions(**options), dry_run=False
        )
        return "\n".join(said)

    def pull(self, unit, **options):
        site = self.site
        return ingest.pull(site, site.plant.unit(unit), **{"deep": False, **options})

    def table(self, name, rows):
        rows.to_sql(name, open_database(self.url), schema="public", index=False, if_exists="replace")

    def select(self, query):
        with self.site.engine.connect() as connection:
            return read_frame(connection, query)


@pytest.fixture
def works(migrated, new_database, tmp_path):
    works = Works(tmp_path, new_database(like=migrated))
    yield works
    open_database(works.url).dispose()
