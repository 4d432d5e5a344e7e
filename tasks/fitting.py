"""The computing part of a retrain. It touches no database, so that it can run on a Dask worker."""

from dataclasses import dataclass, field
from importlib import import_module
from threading import Lock
from typing import Any

import pandas as pd

from db.model_store import Lineage
from db.registry import Purpose
from models.advice.windows.facts import Window, WindowEvidence
from models.common.contracts import Findings, Json, Search, Training
from models.common.promotion import SearchTrigger
from plant.errors import ServiceError, install_hint
from tasks.history import data_hash, settings_hash
from tasks.site import Site, log
from tasks.units import AnyKind

# The models import these on first use. Two threads that enter scikit-learn's import cycles at once can fail.
LAZY_IMPORTS = ("lightgbm", "xgboost", "sklearn.ensemble", "sklearn.cluster", "sklearn.feature_selection")
_importing = Lock()


@dataclass(frozen=True)
class FitRequest:
    kind: AnyKind
    history: Any
    recipe: Json | None = None
    """The incumbent. Without one there is always a search."""
    recipe_search_id: int | None = None
    trigger: SearchTrigger | None = None
    """None asks for a plain refit of the incumbent."""
    previous_windows: Findings | None = None
    """None asks for no windows."""
    drift: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True)
class FitResult:
    search: Search | None
    training: Training
    """Its findings hold the windows, if they were asked for."""

    @property
    def windows(self) -> pd.DataFrame:
        """Returns a `Window` a row."""
        return self.training.findings.get(Window, pd.DataFrame())


def fit(request: FitRequest) -> FitResult:
    """Returns the fitted model with its validation, and the search and windows that were asked for."""
    _import_libraries()
    kind = request.kind

    def progress(message: str) -> None:
        log.info("%s: %s", kind.unit.name, message)

    search, recipe = None, request.recipe
    if recipe is None or request.trigger:
        progress(f"searching for a recipe ({(request.trigger or SearchTrigger.FIRST_RUN).replace('_', ' ')})")
        search = kind.search(request.history, recipe, progress)
        recipe = search.recipe
    training = kind.train(request.history, recipe, progress)
    if request.previous_windows is not None:
        progress("deriving operating windows")
        previous = dict(request.previous_windows)
        if search:
            # It may have drawn the regimes anew.
            previous.pop(WindowEvidence, None)
        training.findings.update(kind.advise(training.model, request.history, previous))
    return FitResult(search, training)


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


def lineage_of(site: Site, request: FitRequest, result: FitResult, purpose: Purpose) -> Lineage:
    """Returns where the result came from, as it is stored with the model."""
    kind, history = request.kind, request.history
    return Lineage(
        unit=kind.unit.name,
        purpose=purpose,
        created_at=site.now,
        known_until=kind.known_until(history),
        history_rows=len(kind.raw_signals(history)),
        data_hash=data_hash(kind, history),
        settings_hash=settings_hash(kind, history),
        search_model_id=None if result.search else request.recipe_search_id,
        search_reason=result.search.reason if result.search else "",
    )
