"""What every step works on: the plant, its database and the moment."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import sha256

from sqlalchemy import Engine

from db.applied_settings import applied, record_applied, with_stored_numbers
from db.engine import lock_until_commit, open_database
from plant import clock
from plant.config import Converter, Furnace, Plant
from plant.errors import InputError, ServiceError
from plant.settings import Settings, read_settings
from plant.shifts import plant_time
from tasks.units import kind_of
lazy from tasks.outdated import outdated_imports
lazy from tasks.trials import store_trials
lazy from tasks.windows import follow_limits

log = logging.getLogger("tuyere")
log.setLevel(logging.INFO)


@dataclass(frozen=True)
class Site:
    settings: Settings
    plant: Plant
    engine: Engine
    now: datetime
    as_of: datetime
    """Nothing known later is used."""

    @property
    def is_present(self) -> bool:
        """Only a run in the present changes champions, stores live rows or raises alerts."""
        return self.as_of == self.now

    def units(self, only: str | None = None) -> list[Furnace | Converter]:
        """Returns the named unit, or else all."""
        return [self.plant.unit(only)] if only else list(self.plant.units.values())


def bare_site(settings: Settings | None = None) -> Site:
    """Returns the site as of now, without bringing what is stored into line with the plant file, which could fail."""
    settings = settings or read_settings()
    plant, now = settings.plant(), clock.now()
    if settings.database_url is None:
        raise ServiceError("TUYERE_DATABASE_URL is not set. Set it, or start flows through the `tuyere` command.")
    engine = open_database(settings.database_url.get_secret_value())
    return Site(settings, with_stored_numbers(engine, plant), engine, now, now)


def open_site(as_of: str | datetime | None = None, settings: Settings | None = None) -> Site:
    """Returns the site as of a time, or else as of now."""
    site = bare_site(settings)
    moment = plant_time(as_of, site.plant.zone) if as_of else site.now
    if moment > site.now:
        raise InputError(f"The as-of time {site.plant.local(moment)} is in the future. Leave it out to run as of now.")
    follow_plant_file(site)
    return replace(site, as_of=moment)


def follow_plant_file(site: Site) -> None:
    """Refreshes what is stored for each unit whose settings have changed, so that SQL and reports follow at once."""
    engine, plant = site.engine, site.plant
    shared = plant.model_dump_json(include={"shifts", "currency"})
    with engine.connect() as connection:
        followed = applied(connection)
    for unit in plant.units.values():
        settings_hash = sha256(f"{shared} {unit.model_dump_json()}".encode()).hexdigest()
        if followed.get(unit.name) == settings_hash:
            continue
        with engine.begin() as connection:
            lock_until_commit(connection, f"observations {unit.name}")
            if applied(connection).get(unit.name) != settings_hash:
                kind = kind_of(unit)
                kind.refresh(connection, site)
                store_trials(connection, site, kind)
                # An upgrade alone leaves the stored windows as they are.
                if unit.name in followed:
                    follow_limits(connection, site, kind, site.now)
                record_applied(connection, unit.name, settings_hash)
                for line in outdated_imports(connection, unit):
                    log.warning(line)
