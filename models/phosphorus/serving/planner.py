"""A loaded model that estimates the P of planned heats, for what-ifs and for advice on the charge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Model, Positions
from models.phosphorus.features import Columns, columns_of, feature_columns
from models.phosphorus.history import Cases, History, category_keys
from models.phosphorus.serving.plans import AFTER_BLOW, features_set_by
from models.phosphorus.serving.predictor import Estimates, LabResults, Predictor, Prepared
from models.phosphorus.serving.reach import REACH_FEATURES, OutOfReach, Reach
from models.phosphorus.serving.similar import nearest
from models.phosphorus.serving.state import RESIDUAL_PERIOD, State
from models.phosphorus.serving.suspects import as_recorded
from models.phosphorus.serving.uncertainty import Distribution, HeatResiduals, distribution, residuals_of
from plant.config import Converter
from plant.identity import folded
from plant.records import Heats

LEAD_HEATS = 3
"""A plan is taken to be for a heat this many after the latest on record."""
PLAN_LEAD = timedelta(hours=1)
"""A finished heat's plan is taken to have been made this long before its tap."""
HELD_SIGMAS = 0.5
"""A plan that winsorizing moves further than this is unfamiliar."""
ALL_KNOWN_BY = pd.DatetimeIndex(["2200-01-01"], tz="UTC")


@dataclass(frozen=True)
class PlanEstimates:
    """A row a plan."""

    estimates: Estimates
    distribution: Distribution
    regime: list[str]
    signals: Columns
    """The completed plans."""

    @property
    def p_ppm(self) -> Floats:
        """Returns the median P."""
        return self.estimates.p_ppm

    @property
    def quantiles_ppm(self) -> Floats:
        """Returns the quantiles of P at `intervals.LEVELS`."""
        return self.distribution.quantiles_ppm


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

    def complete(self, plans: pd.DataFrame, start: Mapping[str, float] | None = None) -> pd.DataFrame:
        """Returns the plans with every signal filled in, from the usual ones or from those of the heat `start`."""
        signals = pd.DataFrame(self.signals(plans, start), plans.index)
        return pd.concat([plans.filter(["grade", *self.history.unit.categories]), signals], axis=1)

    def signals(self, plans: pd.DataFrame, start: Mapping[str, float] | None = None) -> Columns:
        """Returns the signals of `complete` alone."""
        practice = self.state.practice
        usual = practice.usual(plans["grade"]) | self._todays_age(plans)
        usual |= {name: np.full(len(plans), value) for name, value in (start or {}).items()}
        return practice.complete(columns_of(plans, practice.signals), usual, self.history.unit)

    def out_of_reach(self, plans: pd.DataFrame, planned: PlanEstimates | None = None) -> list[list[OutOfReach]]:
        """Returns for each plan what it sets, or what follows in the slag, beyond all that its regime has run."""
        signals = planned.signals if planned else self.signals(plans)
        given, features = columns_of(plans, self.state.practice.signals), feature_columns(signals, self.history.unit)
        regime = planned.estimates.regime if planned else self._cases(plans, features, np.empty(0))[1]
        derived = {name: features[name] for name in REACH_FEATURES if name in features and name not in signals}
        return self.reach.beyond(given, derived, regime)

    def usual_ppm(self, grade: str) -> float:
        """Returns the median P of an upcoming heat of the grade, made as usual."""
        return self._usual_ppm.get(folded(grade), self._usual_ppm[""])

    @cached_property
    def _usual_ppm(self) -> dict[str, float]:
        grades = list(self.state.practice.typical)
        return dict(zip(grades, self.estimate(pd.DataFrame({"grade": grades})).p_ppm, strict=True))

    def nearest(self, heats: Prepared, stated: Mask, other_than: int | None = None) -> Positions:
        """Returns a row for each heat: the places in the history of the sound, analysed heats most like it."""
        sound = np.isfinite(self.actual_ppm) & ~self.past.cleaned.gross.any(axis=1)
        rows = np.flatnonzero(sound & (np.arange(len(self.history)) != other_than))
        return rows[nearest(heats.kernel_inputs, stated, self.past.kernel_inputs[rows], self.state.learned)]

    def sound_signals(self, row: int) -> dict[str, float]:
        """Returns the signals of a finished heat that are neither blank nor suspect."""
        recorded = self.history.inputs.iloc[row].filter(self.state.practice.signals).dropna()
        return {str(name): value for name, value in recorded.items() if name not in self.suspects.iloc[row].dropna()}

    @cached_property
    def actual_ppm(self) -> Floats:
        """Returns the latest lab result of each heat of the history."""
        return self.history.p_ppm()

    @cached_property
    def past(self) -> Prepared:
        """Returns all heats of the history, as the model takes them."""
        return self.predictor.prepare(self.history.cases(np.arange(len(self.history))))

    @cached_property
    def reach(self) -> Reach:
        """Returns the ranges that each regime has run."""
        signals = self.history.inputs.filter(self.state.practice.signals)
        derived = self.history.features.filter([name for name in REACH_FEATURES if name not in signals])
        sound = signals.join(derived[~self.past.cleaned.gross.any(axis=1)])
        sound = sound.where(self.suspects.reindex(columns=sound.columns).isna())
        return Reach.of(sound, self.past.kernel_inputs.regime, len(self.state.learned.partition.names))

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """Returns the history's suspect values, as `suspect_values` does."""
        features = self.history.features.reindex(columns=self.state.learned.cleaner.features)
        return as_recorded(self.past.cleaned.gross, self.history.inputs, features, self.history.unit)

    def estimate(
        self, plans: pd.DataFrame, rows: Positions | None = None, lead_heats: int = LEAD_HEATS, *, explain: bool = False
    ) -> PlanEstimates:
        """Returns the distribution of P for upcoming heats, or for the finished heats at the ascending `rows`.

        A finished heat is judged from the lab results and residuals that were known before its blow.
        """
        estimates, signals = self._estimate(plans, rows, lead_heats, explain=explain)
        asked_at = ALL_KNOWN_BY.repeat(len(plans)) if rows is None else self.history.tapped_at[rows] - PLAN_LEAD
        learned = self.state.learned
        regime = [learned.partition.names[at] for at in estimates.regime]
        return PlanEstimates(estimates, distribution(self._residuals, asked_at, estimates, learned), regime, signals)

    def residuals_as_planned(self, rows: Positions) -> HeatResiduals:
        """Returns the residuals of finished heats, each estimated as its own plan."""
        plans = self.history.records(rows).drop(columns=AFTER_BLOW, errors="ignore")
        return residuals_of(self.history, rows, self._estimate(plans, rows)[0])

    @cached_property
    def _residuals(self) -> HeatResiduals:
        taps = self.history.tapped_at
        unseen = np.flatnonzero((taps > self.trained_until) & (taps >= taps.max() - RESIDUAL_PERIOD))
        return self.state.plan_residuals + (self.residuals_as_planned(unseen) if len(unseen) else HeatResiduals())

    def _estimate(
        self, plans: pd.DataFrame, rows: Positions | None, lead_heats: int = LEAD_HEATS, *, explain: bool = False
    ) -> tuple[Estimates, Columns]:
        history = self.history
        if rows is None:
            clocks, latest = np.tile(history.clocks_ahead(lead_heats), (len(plans), 1)), self._latest_results
            each = np.zeros(len(plans), int)
            results = replace(latest, which=latest.which[each], p_ppm=latest.p_ppm[each])
        else:
            clocks, results = history.clocks[rows], self.predictor.recall(history, history.recent(rows, PLAN_LEAD))
            if "age" in history.inputs:
                then = history.inputs["age"].ffill().fillna(0).iloc[rows].set_axis(plans.index)
                plans = plans.assign(age=plans.reindex(columns=["age"])["age"].fillna(then))
        signals = self.signals(plans)
        return self.predictor.estimate(self._prepare(plans, signals, clocks), results, explain=explain), signals

    @cached_property
    def _latest_results(self) -> LabResults:
        return self.predictor.recall(self.history, self.history.latest())

    def _cases(self, plans: pd.DataFrame, features: Columns, clocks: Floats) -> tuple[Cases, Positions]:
        """The plans, and their regimes, which the grade decides where it can."""
        learned = self.state.learned
        table = pd.DataFrame(learned.cleaner.matrix(features, len(plans)), plans.index, learned.cleaner.features)
        cases = Cases(table, category_keys(plans, self.history.unit), clocks)
        return cases, learned.partition.route(cases.grade, learned.partition.assign(cases))

    def _prepare(self, plans: pd.DataFrame, signals: Columns, clocks: Floats) -> Prepared:
        """What a plan does not fix before the blow counts as blank, and so widens its interval."""
        cleaner, unit = self.state.learned.cleaner, self.history.unit
        cases, regime = self._cases(plans, feature_columns(signals, unit), clocks)
        given, values = columns_of(plans, self.state.practice.signals), cases.features.to_numpy()
        fixed = {name: column for name, column in given.items() if name not in AFTER_BLOW} | self._todays_age(plans)
        stated, certain = (features_set_by(each, cleaner.features, len(plans)) for each in (given, fixed))
        as_stated = cleaner.clean(np.where(stated, values, np.nan), regime)
        # A plan is taken at its word: an extreme amount is held at the edge of practice, not taken for a typing error.
        within = cleaner.clean(np.clip(values, cleaner.by_heat("low", regime), cleaner.by_heat("high", regime)), regime)
        held = stated & (np.abs(values - within.values) > HELD_SIGMAS * cleaner.by_heat("std", regime))
        unfamiliar = as_stated.unfamiliar | held.any(axis=1)
        cleaned = replace(within, blank=~certain, unfamiliar=unfamiliar, far_count=as_stated.far_count)
        return self.predictor.placed(cases, cleaned, regime)

    def _todays_age(self, plans: pd.DataFrame) -> Columns:
        """Of the plan's vessel, or else of the latest heat's."""
        ages, unit = self._ages, self.history.unit
        vessels = (
            category_keys(plans, unit).get("vessel", [""] * len(plans)) if "vessel" in plans else [""] * len(plans)
        )
        return {"age": np.array([ages.get(vessel, ages[""]) for vessel in vessels])} if ages else {}

    @cached_property
    def _ages(self) -> dict[str, float]:
        if "age" not in self.history.inputs:
            return {}
        vessels = self.history.categories.get("vessel", [""] * len(self.history))
        aged = [(vessel, age) for vessel, age in zip(vessels, self.history.inputs["age"], strict=True) if age >= 0]
        return dict(aged) | {"": aged[-1][1]} if aged else {}
