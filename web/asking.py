"""What the pages and the JSON calls share: finding the unit that a path names, and putting a question to it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from threading import Lock

from fastapi import HTTPException, Request

from plant.config import Converter, Furnace
from plant.errors import InputError
from tasks.answers import Answer
from tasks.site import Site
from tasks.units import kind_of
from templates.sentences import say
from web.holding import Holder
lazy from tasks.heat_record import heat

turns: defaultdict[str, Lock] = defaultdict(Lock)
"""By unit. Threads that share the interpreter all finish last, while in turn most finish much sooner."""
_finding_heat = Lock()


def holder_of(request: Request) -> Holder:
    """Returns what the application holds loaded."""
    holder: Holder = request.app.state.holder
    return holder


def units_asked(site: Site, question: str) -> list[str]:
    """Returns the names of the units of which this question is asked."""
    return [unit.name for unit in site.units() if question in kind_of(unit).questions]


def find_unit(request: Request, name: str, question: str | None = None) -> tuple[Site, Furnace | Converter]:
    """Returns the site and the named unit, or answers 404 if there is none or it does not take the question."""
    site = holder_of(request).site()
    try:
        unit = site.plant.unit(name)
    except InputError as error:
        raise HTTPException(404, error.reason) from None
    if question and question not in kind_of(unit).questions:
        raise HTTPException(404, say("web.no_such_question", unit=name, kind=unit.kind))
    return site, unit


def settings_once[Value](pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """Returns the pairs by name. A dictionary alone would silently keep the last of two values."""
    pairs = list(pairs)
    if repeated := [name for name, uses in Counter(name for name, _ in pairs).items() if uses > 1]:
        raise InputError(say("web.set_twice", name=repeated[0]))
    return dict(pairs)


def find_heat(request: Request, site: Site, unit: Furnace | Converter, number: str, vessel: str) -> Answer:
    """Returns all about the heat with this number, or answers 404."""
    try:
        with _finding_heat, site.engine.connect() as connection:
            return heat(
                connection, site, unit, number.replace("\0", " "), vessel.strip() or None, holder_of(request).book
            )
    except InputError as error:
        raise HTTPException(404, error.reason) from None
