"""What every step works on: the plant, its database and the moment."""

import logging
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Engine

from db.engine import open_database
from plant import clock
from plant.config import Converter, Furnace, Plant
from plant.errors import InputError, ServiceError
from plant.settings import Settings, read_settings
from plant.shifts import plant_time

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
        return [self.plant.unit(only)] if only else list(self.plant.units.values())


def open_site(as_of: str | datetime | None = None, settings: Settings | None = None) -> Site:
    settings = settings or read_settings()
    plant = settings.plant()
    now = clock.now()
    moment = plant_time(as_of, plant.zone) if as_of else now
    if moment > now:
        raise InputError(f"The as-of time {plant.local(moment)} is in the future. Leave it out to run as of now.")
    if settings.database_url is None:
        raise ServiceError("TUYERE_DATABASE_URL is not set. Set it, or start flows through the `tuyere` command.")
    return Site(settings, plant, open_database(settings.database_url.get_secret_value()), now, moment)
