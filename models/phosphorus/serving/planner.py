"""A loaded model that estimates the P of planned heats, for what-ifs and for advice on the charge."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Model, Positions
from models.common.intervals import Spread
from models.common.residuals import Residuals
from models.phosphorus.history import History
from models.phosphorus.serving.plans import AFTER_BLOW, prepare_plans
from models.phosphorus.serving.predictor import Estimates, Predictor
from models.phosphorus.serving.state import RESIDUAL_PERIOD, State
from models.phosphorus.serving.uncertainty import residuals_of, spread
from plant.config import Converter
from plant.records import Heats

LEAD_HEATS = 3
"""A plan is taken to be for a heat this many after the latest on record."""
PLAN_LEAD = timedelta(hours=1)
"""A finished heat's plan is taken to have been made this long before its tap."""
ALL_KNOWN_BY = pd.Timestamp("2200-01-01", tz="UTC")


@dataclass(frozen=True)
class PlanEstimates:
    """A row a plan."""

    estimates: Estimates
    spread: Spread
    regime: list[str]

    @property
    def p_ppm(self) -> Floats:
        """Returns the median P."""
        return self.estimates.p_ppm

    @property
    def quantiles_ppm(self) -> Floats:
        """Returns the quantiles of P at `intervals.LEVELS`."""
        return self.p_ppm[:, None] + self.spread.quantiles


@dataclass(frozen=True)
class Planner:
    """A frame of plans has a row a heat, with `grade` and any signals in stored units. A blank is left to practice."""

    state: State
    predictor: Predictor
    history: History
    trained_until: pd.Timestamp

    @classmethod
    def of(cls, model: Model, heats: Heats, unit: Converter) -> Self:
        """Returns the planner of a stored model, which follows the lab results among these heats."""
        state = State.load(model.state)
        predictor = Predictor(state.learned, model.estimators)
        return cls(state, predictor, state.history(heats, unit), pd.Timestamp(model.trained_until))

    def complete(self, plans: pd.DataFrame) -> pd.DataFrame:
        """Returns the plans with every signal filled in."""
        signals = self.state.practice.complete(self._aged(plans), self.history.unit)
        return pd.concat([plans.filter(["grade", *self.history.unit.categories]), signals], axis=1)

    def estimate(
        self, plans: pd.DataFrame, rows: Positions | None = None, lead_heats: int = LEAD_HEATS, *, explain: bool = False
    ) -> PlanEstimates:
        """Returns the distribution of P for upcoming heats, or for the finished heats at the ascending `rows`.

        A finished heat is judged from the lab results and residuals that were known before its blow.
        """
        estimates = self._estimate(plans, rows, lead_heats, explain=explain)
        asked_at = pd.DatetimeIndex([ALL_KNOWN_BY] * len(plans)) if rows is None else self.history.tapped_at[rows]
        learned = self.state.learned
        regime = [learned.partition.names[at] for at in estimates.regime]
        return PlanEstimates(estimates, spread(self._residuals, asked_at - PLAN_LEAD, estimates, learned), regime)

    def residuals_as_planned(self, rows: Positions) -> Residuals:
        """Returns the residuals of finished heats, each estimated as its own plan."""
        plans = self.history.records(rows).drop(columns=AFTER_BLOW, errors="ignore")
        return residuals_of(self.history, rows, self._estimate(plans, rows))

    @cached_property
    def _residuals(self) -> Residuals:
        taps = self.history.tapped_at
        unseen = np.flatnonzero((taps > self.trained_until) & (taps >= taps.max() - RESIDUAL_PERIOD))
        return self.state.plan_residuals + (self.residuals_as_planned(unseen) if len(unseen) else Residuals())

    def _estimate(
        self, plans: pd.DataFrame, rows: Positions | None, lead_heats: int = LEAD_HEATS, *, explain: bool = False
    ) -> Estimates:
        history = self.history
        if rows is None:
            plans, recent = self._aged(plans), history.latest(len(plans))
            clocks = np.tile(history.clocks_ahead(lead_heats), (len(plans), 1))
        else:
            clocks, recent = history.clocks[rows], history.recent(rows, PLAN_LEAD)
        heats = prepare_plans(self.predictor, self.state.practice, plans, clocks, history.unit)
        return self.predictor.estimate(heats, history, recent, explain=explain)

    def _aged(self, plans: pd.DataFrame) -> pd.DataFrame:
        """A plan that gives no lining age has today's."""
        ages = self.history.inputs.reindex(columns=["age"])["age"].dropna()
        return plans.assign(age=plans.reindex(columns=["age"])["age"].fillna(ages.iloc[-1])) if len(ages) else plans
