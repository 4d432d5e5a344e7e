"""The computing part of a retrain. It touches no database, so that it can run on a Dask worker."""

from dataclasses import dataclass, field
from importlib import import_module
from threading import Lock

import pandas as pd

from db.model_store import Lineage
from db.registry import Purpose
from models.advice.windows.converter import converter_windows
from models.advice.windows.furnace import furnace_windows
from models.common.contracts import Json, Model, Search, Training
from models.permeability.hours import hourly
from models.phosphorus.system import regimes
from plant.config import Converter, Furnace
from plant.errors import ServiceError, install_hint
from plant.records import Heats
from tasks.history import AnyUnit, History, data_hash, known_until, raw_signals, settings_hash, system_of
from tasks.site import Site, log

# The models import these on first use. Two threads that enter scikit-learn's import cycles at once can fail.
LAZY_IMPORTS = ("lightgbm", "xgboost", "models.permeability.system", "models.phosphorus.searching")
_importing = Lock()


@dataclass(frozen=True)
class Order:
    """What to fit."""

    unit: AnyUnit
    history: History
    recipe: Json | None = None
    """The incumbent."""
    recipe_search_id: int | None = None
    search_because: str = ""
    """Empty for a plain refit of the incumbent."""
    previous_windows: pd.DataFrame | None = None
    """None asks for no windows."""
    drift: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class Fit:
    search: Search | None
    training: Training
    windows: pd.DataFrame = field(default_factory=pd.DataFrame)


def fit(order: Order) -> Fit:
    _import_libraries()
    unit, system = order.unit, system_of(order.unit)

    def progress(message: str) -> None:
        log.info("%s: %s", unit.name, message)

    search, recipe = None, order.recipe
    if recipe is None or order.search_because:
        progress(f"searching for a recipe ({order.search_because})")
        search = system.search(order.history, unit, recipe, progress)
        recipe = search.recipe
    training = system.train(order.history, unit, recipe, progress)
    if order.previous_windows is None:
        return Fit(search, training)
    progress("deriving operating windows")
    windows, findings = _windows(order, training.model, order.previous_windows)
    training.findings.update(findings)
    return Fit(search, training, windows)


def _import_libraries() -> None:
    with _importing:
        try:
            for name in LAZY_IMPORTS:
                import_module(name)
        except OSError as error:
            hint = install_hint(apt="libgomp1", brew="libomp")
            raise ServiceError(
                f"LightGBM needs the OpenMP library, and did not load ({error}). Run `{hint}`."
            ) from error


def _windows(order: Order, model: Model, previous: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    match order.history, order.unit:
        case Heats() as heats, Converter() as converter:
            advice = converter_windows(heats, converter, regimes(model, heats.inputs, converter), previous)
        case pd.DataFrame() as readings, Furnace() as furnace:
            advice = furnace_windows(hourly(readings, furnace), furnace, previous)
    return advice.windows, advice.findings


def lineage_of(site: Site, order: Order, result: Fit, purpose: Purpose) -> Lineage:
    return Lineage(
        unit=order.unit.name,
        purpose=purpose,
        created_at=site.now,
        known_until=known_until(order.history),
        history_rows=len(raw_signals(order.history)),
        data_hash=data_hash(order.history, order.unit),
        settings_hash=settings_hash(order.history, order.unit),
        search_model_id=None if result.search else order.recipe_search_id,
        search_reason=result.search.reason if result.search else "",
    )
