"""A fitted model at work: the core's estimate, then the lab correction, then the booster, each explained in ppm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from models.contracts import Floats
from models.explanations import BASE, booster_shap, from_log
from models.phosphorus.booster import fading_mean, run_inputs
from models.phosphorus.cleaning import Cleaned, Cleaner
from models.phosphorus.correction import Drift, Places
from models.phosphorus.history import Cases, History, Recent
from models.phosphorus.labels import GRADE, LAB_CORRECTION, RECENT_HEATS, REGIME
from models.phosphorus.paper import Segment
from models.phosphorus.partition import Partition, Scaler
from models.phosphorus.recipe import GLOBAL
from models.phosphorus.splines import Splines
from models.phosphorus.stored import Array, Mask, Positions, Stored

BOOSTER = "booster"
MAX_SCALED = 2.5
"""In standard deviations. One extreme feature must not make a heat unlike all others."""


class Fit(Stored):
    """All that a fit learned but its estimators. With neither splines nor segments, the moving average serves."""

    partition: Partition
    cleaner: Cleaner
    scaler: Scaler
    grades: list[str]
    base_ppm: float
    levels_ppm: Array
    """Mean P of each regime."""
    floor_ppm: float
    log_spread: float
    """The standard deviation of log P, from which intervals start before any error is known."""
    average_keep: float
    splines: Splines | None = None
    segments: dict[str, Segment] = Field(default_factory=dict)
    drift: Drift | None = None
    offset: float = 0
    """Added to log P, to aim at the median."""
    slopes: Array
    """Of log P in each feature, for what a blank input adds to the error."""
    variance: float = 1
    """Of the error in log P, on a usual heat."""


@dataclass(frozen=True)
class Prepared:
    grade: "pd.Series[str]"
    cleaned: Cleaned
    places: Places


@dataclass(frozen=True)
class Estimates:
    regime: Positions
    p_ppm: Floats
    baseline_ppm: Floats
    scale: Floats
    """The expected size of the error in log P, against a usual heat's."""
    unfamiliar: Mask
    booster_inputs: Floats
    shap: pd.DataFrame
    """Empty unless asked for."""


@dataclass(frozen=True)
class Predictor:
    fit: Fit
    estimators: dict[str, Any]

    def prepare(self, cases: Cases, regime: Positions | None = None) -> Prepared:
        regime = self.fit.partition.assign(cases.features, cases.grade) if regime is None else regime
        cleaned = self.fit.cleaner.clean(cases.features, regime)
        scaled = self.fit.scaler.scale(self._frame(cleaned.values))
        return Prepared(cases.grade, cleaned, Places(cases.clocks, np.clip(scaled, -MAX_SCALED, MAX_SCALED), regime))

    def estimate_rows(self, history: History, rows: Positions, *, explain: bool = False) -> Estimates:
        """Finished heats, each from what was known at its tap."""
        return self.estimate(self.prepare(history.cases(rows)), history, history.recent(rows), explain=explain)

    def estimate(self, heats: Prepared, history: History, recent: Recent, *, explain: bool = False) -> Estimates:
        fit, regime, values = self.fit, heats.places.regime, heats.cleaned.values
        count, width = values.shape
        known, which = np.unique(recent.heat, return_inverse=True)
        earlier = self.prepare(history.cases(known[known >= 0]))
        which = np.maximum(which - np.sum(known < 0), 0)

        def of_recent(values: Floats | Positions) -> Floats:
            return np.where(recent.heat >= 0, np.r_[values, np.nan][which], np.nan)

        same_regime = of_recent(earlier.places.regime) == regime[:, None]
        baseline_ppm = moving_average(
            np.where(same_regime, recent.p_ppm, np.nan), fit.levels_ppm[regime], fit.average_keep
        )
        core_ppm = self.core_ppm(heats)
        correction, variance, inputs = np.zeros(count), np.full(count, fit.variance), np.empty((count, 0))
        if fit.drift:
            errors = np.log(recent.p_ppm / of_recent(self.core_ppm(earlier)))
            # With no result known, the heats stand in as neighbours that are never picked.
            neighbours = earlier.places if len(earlier.grade) else heats.places
            correction, variance = fit.drift.krige(heats.places, neighbours, which, errors)
            lags = heats.places.clocks[:, [fit.drift.clock]] - of_recent(earlier.places.clocks[:, fit.drift.clock])
            runs = run_inputs(np.log(recent.p_ppm), errors, lags, np.log(core_ppm) + correction, correction)
            inputs = np.column_stack([values, regime, runs])
        elif not fit.splines and not fit.segments:
            correction = np.log(baseline_ppm / core_ppm)

        booster = self.estimators.get(BOOSTER)
        boost = booster.predict(inputs, num_threads=1) if booster and count else np.zeros(count)
        p_ppm = core_ppm * np.exp(correction + fit.offset + boost)
        shap = pd.DataFrame()
        if explain:
            columns = [*fit.cleaner.features, GRADE, REGIME, LAB_CORRECTION, RECENT_HEATS]
            steps = np.zeros((count, width + 4))
            steps[:, width + 1], steps[:, width + 2] = fit.offset, correction
            if booster and count:
                parts = booster_shap(booster, inputs)
                steps[:, :width] = parts[:, :width]
                steps[:, width + 1] += parts[:, width] + parts[:, -1]
                steps[:, width + 3] = parts[:, width + 1 : -1].sum(axis=1)
            contributions = from_log(core_ppm, steps)
            core = self._core_shap(heats)
            contributions[:, : width + 1] += core
            contributions[:, width + 1] += core_ppm - core.sum(axis=1) - fit.base_ppm
            shap = pd.DataFrame(contributions, columns=columns)
            shap.insert(0, BASE, fit.base_ppm)
        variance = variance + fit.cleaner.blank_variance(heats.cleaned.blank, regime, fit.slopes)
        new_grade = (~heats.grade.isin([*fit.grades, ""])).to_numpy()
        scale = np.sqrt(variance / fit.variance)
        return Estimates(regime, p_ppm, baseline_ppm, scale, heats.cleaned.unfamiliar | new_grade, inputs, shap)

    def core_ppm(self, heats: Prepared) -> Floats:
        """From the heat's own record alone."""
        regime, values = heats.places.regime, heats.cleaned.values
        if splines := self.fit.splines:
            return np.exp(splines.levels[regime] + splines.effects(values, heats.grade, regime).sum(axis=1))
        p_ppm = self.fit.levels_ppm[regime]
        for name, rows in self._segment_rows(regime):
            p_ppm[rows] = self.fit.segments[name].predict_ppm(self.estimators[name], self._frame(values[rows]))
        return np.maximum(p_ppm, self.fit.floor_ppm)

    def _core_shap(self, heats: Prepared) -> Floats:
        """In ppm from the level of the heat's regime: a column a feature, then the grade."""
        regime, values = heats.places.regime, heats.cleaned.values
        if splines := self.fit.splines:
            return from_log(np.exp(splines.levels[regime]), splines.effects(values, heats.grade, regime))
        shap = np.zeros((len(values), values.shape[1] + 1))
        for name, rows in self._segment_rows(regime):
            shap[rows, :-1] = self.fit.segments[name].shap_ppm(self.estimators[name], self._frame(values[rows]))
        return shap

    def _segment_rows(self, regime: Positions) -> list[tuple[str, Mask]]:
        if not self.fit.segments:
            return []
        serving = np.array([name if name in self.fit.segments else GLOBAL for name in self.fit.partition.names])[regime]
        return [(str(name), serving == name) for name in np.unique(serving)]

    def _frame(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, columns=self.fit.cleaner.features)


def moving_average(p_ppm: Floats, otherwise_ppm: Floats, keep: float) -> Floats:
    """The naive guess: the exponentially weighted mean of each row's known results, newest first."""
    return np.where(np.isfinite(p_ppm).any(axis=1), fading_mean(p_ppm, keep), otherwise_ppm)
