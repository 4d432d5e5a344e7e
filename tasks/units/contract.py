"""What the tasks need from a kind of unit, so that storing, training, scoring and reporting are written once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar, Protocol

import pandas as pd
from sqlalchemy import Connection

from db.observations import store_batch
from db.quarantine import Quarantine
from db.registry import ModelRecord
from db.versions import Arrival, Changes
from models.common.contracts import Json, Model, Predictions, Progress, Search, Training
from models.common.findings import Findings
from plant.config import Unit
from plant.records import Batch
from tasks.answers import Answer
from tasks.feeds import FeedFault
from tasks.site import Site
lazy from models.advice.observations import Observations
lazy from reports.monthly.unit_month import UnitMonth
lazy from reports.occasion import Occasion
lazy from reports.shift import UnitShift
lazy from tasks.plans import Plans


class Desk(Protocol):
    """A loaded model with what it needs to answer. It touches no database, and several threads may share it."""

    questions: dict[str, Callable[[Plans, datetime], Answer]]
    """What answers plans at a moment, by the name of the command that asks."""

    def choices(self) -> dict[str, list[str]]:
        """Returns the known values of each text input, such as the grade, the commonest first."""

    def usual(self, grade: str | None) -> dict[str, float]:
        """Returns the value that each signal gets where a plan leaves it out."""


@dataclass(frozen=True)
class Loaded[History]:
    """The model that serves and, if scoring has just read it, the history for predicting from `since` on."""

    record: ModelRecord
    model: Model
    since: datetime | None = None
    history: History | None = None


class UnitKind[Config: Unit, History](ABC):
    """One unit of the plant file. `History` is its data as its models take it, and holds only what a call may know."""

    lookback: ClassVar[timedelta]
    """How much history before `since` `predict` needs, so that scoring does not slow with the plant's age."""
    row_span: ClassVar[timedelta] = timedelta()
    """How far before its stamp the readings behind a row of `working_signals` can lie."""
    headline_segment: ClassVar[str]
    """The segment of a metrics table that stands for the whole model."""
    error_unit: ClassVar[str]
    questions: ClassVar[tuple[str, ...]] = ("what-if",)
    """The commands that take a unit of this kind, besides those that take any."""

    def __init__(self, unit: Config) -> None:
        self.unit = unit

    # Data

    def store(self, connection: Connection, batch: Batch, arrival: datetime | Arrival) -> Changes:
        """Stores a batch with all that is derived from it, and returns what changed."""
        changes = store_batch(connection, self.unit, batch, arrival)
        if changes.earliest is not None:
            self.derive(connection, changes.earliest)
        return changes

    def derive(self, connection: Connection, since: datetime) -> None:  # noqa: B027
        """Works out again what is derived from the stored rows from `since` on."""

    @abstractmethod
    def refresh(self, connection: Connection, site: Site) -> None:
        """Brings what is stored into line with the plant file, after an edit or an upgrade."""

    @abstractmethod
    def load(self, connection: Connection, since: datetime, until: datetime, known_by: datetime | None) -> History:
        """Returns the rows in [since, until], with the corrections known by `known_by`."""

    @abstractmethod
    def without(self, history: History, quarantine: Quarantine) -> History:
        """Returns the history with the quarantined values blank."""

    @abstractmethod
    def frames(self, history: History) -> list[pd.DataFrame]:
        """Returns all that the history holds, for its hash."""

    @abstractmethod
    def raw_signals(self, history: History) -> pd.DataFrame:
        """Returns every stored value by time, the target among them."""

    def working_signals(self, history: History) -> pd.DataFrame:
        """Returns the rows that the checks before training look at."""
        return self.raw_signals(history)

    def observations(self, history: History) -> Observations:
        """Returns the rows with their outcomes, as trials and comparisons take them."""
        raise NotImplementedError

    @abstractmethod
    def known_until(self, history: History) -> datetime:
        """Returns when the latest value of the history became known."""

    # Models. These touch no database, and repeat exactly on one thread.

    @abstractmethod
    def search(self, history: History, incumbent: Json | None, progress: Progress) -> Search:
        """Returns the recipe that did best on forward folds. The incumbent stays unless it is beaten."""

    @abstractmethod
    def train(self, history: History, recipe: Json, progress: Progress) -> Training:
        """Returns the recipe fitted on all rows, with its validation on the latest."""

    @abstractmethod
    def advise(self, model: Model, history: History, previous: Findings) -> Findings:
        """Returns the operating windows that follow the `previous` ones, under `Window`, with their evidence."""

    @abstractmethod
    def predict(self, model: Model, history: History, since: datetime) -> Predictions:
        """Returns a prediction for every row from `since` on, each from what was known at its own time."""

    @abstractmethod
    def study(self, history: History, recipe: Json, progress: Progress) -> Findings:
        """Returns the paper's own protocol and the other extras of a monthly report."""

    def check(self, model: Model) -> None:  # noqa: B027
        """Raises `UnloadableModel` if the model holds a key or a part that this version does not know."""

    def upgrade(self, model: Model) -> Model:
        """Returns a model of format 1 in today's format, with the same predictions."""
        return model

    def upgrade_recipe(self, recipe: Json) -> Json:
        """Returns a recipe of format 1 in today's format."""
        return recipe

    # Predictions

    @abstractmethod
    def unscored_since(self, connection: Connection, record: ModelRecord, as_of: datetime) -> datetime | None:
        """Returns the time from which rows may lack a prediction, if any may."""

    @abstractmethod
    def live_from(self, latest: datetime, now: datetime) -> datetime:
        """Returns the time from which a prediction that is made now counts as live."""

    @abstractmethod
    def store_predictions(
        self,
        connection: Connection,
        predictions: Predictions,
        model_id: int,
        *,
        live_from: datetime | None = None,
        only_gaps: bool = True,
    ) -> int:
        """Stores predictions as `db.predictions.add_rows` does, and returns how many were new."""

    @abstractmethod
    def delete_replays(self, connection: Connection, since: datetime) -> None:
        """Deletes the replayed predictions from `since` on, with all that hangs on them."""

    @abstractmethod
    def scored(self, connection: Connection, since: datetime, *, replays: bool = False) -> pd.DataFrame:
        """Returns stored predictions in PREDICTION_COLUMNS, with `actual`: each once, or else the replays alone."""

    def watched(self, scored: pd.DataFrame) -> pd.DataFrame:
        """Returns the rows of `scored` whose errors are watched for drift."""
        return scored

    def after_scoring(  # noqa: B027
        self, connection: Connection, site: Site, record: ModelRecord, latest: datetime, fault: FeedFault | None
    ) -> None:
        """Does what a run in the present owes besides predictions, such as queueing a warning."""

    def catch_up(self, site: Site, loaded: Loaded[History] | None = None) -> None:  # noqa: B027
        """Stores what follows from the stored rows and predictions and is still missing, such as advised charges."""

    # Questions

    @abstractmethod
    def state(self, connection: Connection, site: Site) -> Answer:
        """Returns how the unit stands now. It works without a model and without data."""

    @abstractmethod
    def desk(self, connection: Connection, site: Site, record: ModelRecord, model: Model) -> Desk:
        """Returns the model, loaded with the history and windows that its answers need."""

    # Reports

    @abstractmethod
    def shift_pages(self, occasion: Occasion) -> UnitShift:
        """Returns the unit's part of a shift report."""

    @abstractmethod
    def month_pages(self, occasion: Occasion) -> UnitMonth:
        """Returns the unit's part of a monthly report."""
