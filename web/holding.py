"""Holds the plant file and each unit's state and models, and loads again whatever has changed."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from threading import Event

from sqlalchemy import Connection, create_engine

from db import registry
from db.applied_settings import with_stored_numbers
from db.changes import milestones, rows_written
from db.engine import connect
from db.latest import latest_time
from plant import clock
from plant.config import Converter, Furnace, Plant
from plant.errors import NotEnoughData, PlantFileError, TuyereError, UnloadableModel
from plant.settings import Settings
from reports.document import Chart
from tasks.answers import Answer
from tasks.feeds import FeedFault, feed_fault
from tasks.plans import Plans, parse_plans
from tasks.serving import open_model
from tasks.site import Site
from tasks.units import kind_of
from tasks.units.contract import Desk
from templates.sentences import say
from web.kept import Kept
lazy from tasks.heat_book import HeatBook

WATCH_EVERY_S = 2
KEPT_MONTHS = 6
"""Of each converter's heats."""

log = logging.getLogger(__name__)


def draw(answer: Answer) -> Chart | None:
    """Returns the answer's chart, if it has one."""
    return answer.chart() if answer.chart else None


@dataclass(frozen=True)
class Feed:
    """How far a unit's data reaches, and what is wrong with that."""

    latest: datetime | None
    fault: FeedFault | None


@dataclass(frozen=True)
class Present:
    """How a unit stands now."""

    answer: Answer
    feed: Feed
    chart: Chart | None


@dataclass(frozen=True)
class Loaded:
    """A unit's model, ready to answer."""

    model_id: int
    desk: Desk

    def ask(self, question: str, plans: Plans) -> Answer:
        """Returns the answer as of now."""
        return self.desk.questions[question](plans, clock.now())


@dataclass(frozen=True)
class _Held:
    feed: Kept[Feed] = field(default_factory=Kept)
    state: Kept[Answer] = field(default_factory=Kept)
    chart: Kept[Chart | None] = field(default_factory=Kept)
    loaded: Kept[Loaded] = field(default_factory=Kept)
    books: Callable[[datetime], Kept[HeatBook]] = field(
        default_factory=lambda: lru_cache(KEPT_MONTHS)(lambda _: Kept())
    )


class Holder:
    """A request checks only what must show at once. `watch` finds every other change, and loads ahead of requests."""

    def __init__(self, settings: Settings, database_url: str) -> None:
        self.settings = settings
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: connect(database_url),
            pool_pre_ping=True,
            execution_options={"postgresql_readonly": True},
        )
        self.last_plant: Plant | None = None
        self.mistake: str | None = None
        """Says so while the plant file is broken, and `last_plant` stands in for it."""
        self.shelves: Kept[str] = Kept()
        self._plant: Kept[Plant] = Kept()
        self._units: defaultdict[str, _Held] = defaultdict(_Held)
        self._written, self._failing = 0, set[str]()

    def site(self) -> Site:
        """Returns the site as of now."""
        try:
            saved = self.settings.plant_file.read_bytes()
        except OSError:
            saved = None
        try:
            plant = self._plant.get(lambda: with_stored_numbers(self.engine, self.settings.plant()), saved)
            self.last_plant, self.mistake = plant, None
        except PlantFileError as mistake:
            if self.last_plant is None:
                raise
            self.mistake = say("web.plant_file", mistake=mistake.reason)
        now = clock.now()
        return Site(self.settings, self.last_plant, self.engine, now, now)

    def present(self, site: Site, unit: Furnace | Converter) -> Present:
        """Returns how the unit stands. The words follow the minute, and the chart is drawn only when it may differ."""
        held, version = self._units[unit.name], self._version(site)
        with self.engine.connect() as connection:
            key = _key(connection, site, unit)
            state = held.state.get(lambda: kind_of(unit).state(connection, site), (key, version, _minute(site)))
            feed = self._feed(connection, site, unit, key)
        return Present(state, feed, held.chart.get(lambda: draw(state), (key, version, feed.fault is None)))

    def loaded(self, site: Site, unit: Furnace | Converter, hint: object = None) -> tuple[Loaded, Feed]:
        """Returns the unit's champion. One that does not load is reported, and left to the hourly run to refit."""
        with self.engine.connect() as connection:
            key = _key(connection, site, unit)
            loaded = self._units[unit.name].loaded.get(lambda: _load(connection, site, unit), key, hint)
            return loaded, self._feed(connection, site, unit, key)

    def book(self, connection: Connection, site: Site, unit: Converter, month: datetime) -> HeatBook:
        """Returns a month of heats."""
        key = (_key(connection, site, unit), self._version(site))
        return self._units[unit.name].books(month).get(lambda: HeatBook(connection, site, unit, month), key)

    def _version(self, site: Site) -> object:
        """Changes after any write, and every hour, because a result or an event can be dated ahead."""
        return self._written, _minute(site).replace(minute=0)

    def _feed(self, connection: Connection, site: Site, unit: Furnace | Converter, key: object) -> Feed:
        def read() -> Feed:
            return Feed(latest_time(connection, unit, site.now), feed_fault(connection, site.plant, unit, site.now))

        return self._units[unit.name].feed.get(read, (key, _minute(site)))

    def watch(self, stop: Event) -> None:
        """Keeps everything loaded until `stop` is set."""
        written_before = None
        while not stop.is_set():
            with self._logging_faults("the database"):
                with self.engine.connect() as connection:
                    written = rows_written(connection)
                # A run writes for many seconds, and one load when it has finished is enough.
                if written_before in (None, written):
                    self._written = written
                written_before, site = written, self.site()
                for unit in site.units():
                    with self._logging_faults(f"the state of {unit.name}"):
                        self.present(site, unit)
                    with self._logging_faults(f"the model of {unit.name}"):
                        self.loaded(site, unit, hint=self._version(site))
            stop.wait(WATCH_EVERY_S)

    @contextmanager
    def _logging_faults(self, subject: str) -> Iterator[None]:
        """Logs a fault once for as long as it lasts. A refusal is none: it is kept, and shown to whoever asks."""
        try:
            with suppress(TuyereError):
                yield
            self._failing.discard(subject)
        except Exception:
            if subject not in self._failing:
                log.exception("The plant page cannot read %s.", subject)
            self._failing.add(subject)


def _key(connection: Connection, site: Site, unit: Furnace | Converter) -> object:
    return site.plant, milestones(connection, unit, site.now)


def _minute(site: Site) -> datetime:
    return site.now.replace(second=0, microsecond=0)


def _load(connection: Connection, site: Site, unit: Furnace | Converter) -> Loaded:
    kind, record = kind_of(unit), registry.model_known_at(connection, unit.name, site.now)
    if record is None:
        raise NotEnoughData(say("web.no_model", unit=unit.name))
    try:
        model = open_model(connection, kind, record)
    except UnloadableModel as cause:
        raise UnloadableModel(say("web.unloadable", unit=unit.name, cause=cause.reason)) from cause
    desk = kind.desk(connection, site, record, model)
    # The first answer fills caches, which no user should wait for.
    settings = {name: known[0] for name, known in desk.choices().items()} or desk.usual(None)
    for ask in desk.questions.values():
        with suppress(TuyereError):
            ask(parse_plans(unit, settings), site.now)
    return Loaded(record.id, desk)
