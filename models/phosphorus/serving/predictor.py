"""A fitted model at work: the core's estimate, then the lab correction, then the booster, each explained in ppm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from models.common.boosters import predict_booster
from models.common.contracts import Floats, Mask, Positions
from models.common.explanations import BASE, booster_shap, from_log
from models.common.stored import Array, Stored
from models.phosphorus.history import Cases, History, Recent
from models.phosphorus.labels import GRADE, LAB_CORRECTION, RECENT_HEATS, REGIME
from models.phosphorus.paper.segments import SegmentModel
from models.phosphorus.recipe import GLOBAL
from models.phosphorus.regimes.partition import Partition
from models.phosphorus.scaling import Scaler
from models.phosphorus.serving.booster import run_inputs, weighted_mean
from models.phosphorus.serving.cleaning import Cleaned, Cleaner
from models.phosphorus.serving.kriging import KernelInputs, ResidualCovariance
from models.phosphorus.serving.splines import Splines
from plant.errors import UnloadableModel

BOOSTER = "booster"
MAX_SCALE = 3.0
"""A fit to few heats understates its own error, and so overstates what a blank input adds to it."""
FAR_VARIANCE = 0.35
"""The share that each far feature after the first adds to the variance, found by holding routes out of training."""
MAX_FAR_FEATURES = 8
NEW_ROUTE_FEATURES = (2, 4)
"""A usual heat seldom has more far features than the first, and one on a new route mostly has the second."""
MAX_DEVIATIONS = 2.5
"""One extreme feature must not make a heat unlike all others."""


class Learned(Stored):
    """All that a fit learned but its estimators. With neither splines nor segments, the moving average serves."""

    partition: Partition
    cleaner: Cleaner
    scaler: Scaler
    grades: list[str]
    base_ppm: float
    levels_ppm: Array
    """Mean P of each regime."""
    floor_ppm: float
    log_std: float
    """The standard deviation of log P, from which intervals start before any error is known."""
    average_decay: float
    splines: Splines | None = None
    segments: dict[str, SegmentModel] = Field(default_factory=dict)
    covariance: ResidualCovariance | None = None
    offset: float = 0
    """Added to log P, to aim at the median."""
    slopes: Array
    """Of log P in each feature, for what a blank input adds to the error."""
    variance: float = 1
    """Of the error in log P, on a usual heat."""
    adaptive: bool = False
    """Whether intervals widen for a new route and follow each grade. A model of format 1 keeps its own."""


@dataclass(frozen=True)
class Prepared:
    cases: Cases
    cleaned: Cleaned
    kernel_inputs: KernelInputs


@dataclass(frozen=True)
class LabResults:
    """The analysed heats that some estimates draw on. `which` and `p_ppm` are as in `Recent`, among these heats."""

    heats: KernelInputs
    core_ppm: Floats
    which: Positions
    p_ppm: Floats

    def by_result(self, values: Floats | Positions) -> Floats:
        """Returns the analysed heats' values in the shape of `p_ppm`."""
        return np.asarray(np.r_[values, np.nan][self.which])


@dataclass(frozen=True)
class Estimates:
    heats: Prepared
    results: LabResults
    p_ppm: Floats
    baseline_ppm: Floats
    scale: Floats
    """The expected size of the error in log P, against a usual heat's."""
    unfamiliar: Mask
    booster_inputs: Floats
    shap: pd.DataFrame
    """Empty unless asked for."""

    @property
    def regime(self) -> Positions:
        """Returns the number of each heat's regime."""
        return self.heats.kernel_inputs.regime


@dataclass(frozen=True)
class Predictor:
    learned: Learned
    estimators: dict[str, Any]

    def __post_init__(self) -> None:
        if differing := self.learned.segments.keys() ^ (self.estimators.keys() - {BOOSTER}):
            raise UnloadableModel(f"the state and the estimators differ in {sorted(differing)}")

    def prepare(self, cases: Cases) -> Prepared:
        """Returns finished heats in their regimes, cleaned and standardised."""
        regime = self.learned.partition.assign(cases)
        return self.placed(cases, self.learned.cleaner.clean(cases.features, regime), regime)

    def placed(self, cases: Cases, cleaned: Cleaned, regime: Positions) -> Prepared:
        """Returns the cleaned heats with their places among the others."""
        scaled = np.clip(self.learned.scaler.scale(cleaned.values), -MAX_DEVIATIONS, MAX_DEVIATIONS)
        novelty = np.maximum(np.interp(cleaned.far_count, NEW_ROUTE_FEATURES, (0, 1)), self._new_grade(cases))
        return Prepared(cases, cleaned, KernelInputs(cases.clocks, scaled, regime, novelty * self.learned.adaptive))

    def _new_grade(self, cases: Cases) -> Mask:
        return ~np.isin(cases.grade.to_numpy(str), [*self.learned.grades, ""])

    def recall(self, history: History, recent: Recent) -> LabResults:
        """Returns the recent lab results with what the model makes of their heats."""
        known, which = np.unique(recent.heat, return_inverse=True)
        earlier = self.prepare(history.cases(known[known >= 0]))
        which = np.where(recent.heat >= 0, which - np.sum(known < 0), -1)
        return LabResults(earlier.kernel_inputs, self.core_ppm(earlier), which, recent.p_ppm)

    def estimate_rows(self, history: History, rows: Positions, *, explain: bool = False) -> Estimates:
        """Returns the estimates of finished heats, each from what was known at its tap."""
        results = self.recall(history, history.recent(rows))
        return self.estimate(self.prepare(history.cases(rows)), results, explain=explain)

    def estimate(self, heats: Prepared, results: LabResults, *, explain: bool = False) -> Estimates:
        """Returns the estimates of any heats, given the lab results that each may use."""
        learned, own, regime = self.learned, heats.kernel_inputs, heats.kernel_inputs.regime
        core_ppm = self.core_ppm(heats)
        # The naive guess: an exponentially weighted mean of the regime's known results.
        alike_ppm = np.where(results.by_result(results.heats.regime) == regime[:, None], results.p_ppm, np.nan)
        average_ppm = weighted_mean(alike_ppm, learned.average_decay)
        baseline_ppm = np.where(np.isfinite(alike_ppm).any(axis=1), average_ppm, learned.levels_ppm[regime])
        correction = np.log(baseline_ppm / core_ppm) * (not learned.splines and not learned.segments)
        variance, inputs = np.full(len(regime), learned.variance, float), np.empty((len(regime), 0))
        if covariance := learned.covariance:
            residuals = np.log(results.p_ppm / results.by_result(results.core_ppm))
            # With no result known, the heats stand in as neighbours that are never picked.
            neighbours = results.heats if len(results.core_ppm) else own
            expected, variance = covariance.krige(own, neighbours, np.maximum(results.which, 0), residuals)
            lags = own.clocks[:, [covariance.clock]] - results.by_result(results.heats.clocks[:, covariance.clock])
            runs = run_inputs(np.log(results.p_ppm), residuals, lags, np.log(core_ppm) + expected, expected)
            correction, inputs = expected + learned.offset, np.column_stack([heats.cleaned.values, regime, runs])
        booster = self.estimators.get(BOOSTER) if len(regime) else None
        variance += learned.cleaner.blank_variance(heats.cleaned.blank, regime, learned.slopes)
        far = np.clip(heats.cleaned.far_count - 1, 0, MAX_FAR_FEATURES) * learned.adaptive
        return Estimates(
            heats=heats,
            results=results,
            p_ppm=core_ppm * np.exp(correction + (predict_booster(booster, inputs) if booster else 0)),
            baseline_ppm=baseline_ppm,
            scale=np.minimum(np.sqrt(variance / learned.variance), MAX_SCALE) * np.sqrt(1 + FAR_VARIANCE * far),
            unfamiliar=heats.cleaned.unfamiliar | self._new_grade(heats.cases),
            booster_inputs=inputs,
            shap=self._explain(heats, core_ppm, correction, booster, inputs) if explain else pd.DataFrame(),
        )

    def _explain(
        self, heats: Prepared, core_ppm: Floats, correction: Floats, booster: Any, inputs: Floats
    ) -> pd.DataFrame:
        """From the typical heat to its regime's level, on to the core's estimate, and on to the prediction."""
        features, splines = self.learned.cleaner.features, self.learned.splines
        categories = sorted(splines.offsets) if splines else [GRADE]
        width = len(features) + len(categories)
        steps = np.zeros((len(core_ppm), width + 3))
        steps[:, -2] = correction
        if booster:
            parts = booster_shap(booster, inputs)
            steps[:, [*range(len(features)), width]] = parts[:, : len(features) + 1]
            steps[:, -1] = parts[:, len(features) + 1 :].sum(axis=1)
        shap, core = from_log(core_ppm, steps), self._core_shap(heats)
        level_ppm = core_ppm - core.sum(axis=1)
        base_ppm = np.where(len(self.learned.partition.names) > 1, self.learned.base_ppm, level_ppm)
        shap[:, : width + 1] += np.column_stack([core, level_ppm - base_ppm])
        names = [BASE, *features, *categories, REGIME, LAB_CORRECTION, RECENT_HEATS]
        return pd.DataFrame(np.column_stack([base_ppm, shap]), columns=names)

    def core_ppm(self, heats: Prepared) -> Floats:
        """Returns P from each heat's own record alone."""
        regime, values = heats.kernel_inputs.regime, heats.cleaned.values
        if splines := self.learned.splines:
            effects = splines.effects(values, heats.cases.categories, regime)
            return np.asarray(np.exp(splines.levels[regime] + effects.sum(axis=1)))
        p_ppm = self.learned.levels_ppm[regime]
        for name, rows, table in self._by_segment(heats):
            p_ppm[rows] = self.learned.segments[name].predict_ppm(self.estimators[name], table)
        return np.asarray(np.maximum(p_ppm, self.learned.floor_ppm))

    def _core_shap(self, heats: Prepared) -> Floats:
        """In ppm from the level of the heat's regime: a column a feature, then the categories."""
        regime, values = heats.kernel_inputs.regime, heats.cleaned.values
        if splines := self.learned.splines:
            return from_log(np.exp(splines.levels[regime]), splines.effects(values, heats.cases.categories, regime))
        shap = np.zeros((len(values), values.shape[1] + 1))
        for name, rows, table in self._by_segment(heats):
            shap[rows, :-1] = self.learned.segments[name].shap_ppm(self.estimators[name], table)
        return shap

    def _by_segment(self, heats: Prepared) -> Iterator[tuple[str, Mask, pd.DataFrame]]:
        """Each of the paper's models that serves some of the heats, with their rows and features."""
        segments, names = self.learned.segments, self.learned.partition.names
        serving = np.array([name if name in segments else GLOBAL for name in names])[heats.kernel_inputs.regime]
        for name in segments:
            if (rows := serving == name).any():
                yield name, rows, pd.DataFrame(heats.cleaned.values[rows], columns=self.learned.cleaner.features)
