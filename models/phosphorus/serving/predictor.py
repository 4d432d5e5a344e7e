"""A fitted model at work: the core's estimate, then the lab correction, then the booster, each explained in ppm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from models.common.contracts import Floats, Mask, Positions
from models.common.explanations import BASE, booster_shap, from_log
from models.common.stored import Array, Stored
from models.phosphorus.history import Cases, History, Recent
from models.phosphorus.labels import GRADE, LAB_CORRECTION, RECENT_HEATS, REGIME
from models.phosphorus.paper.segments import Segment
from models.phosphorus.recipe import GLOBAL
from models.phosphorus.regimes.partition import Partition, Scaler
from models.phosphorus.serving.booster import fading_mean, run_inputs
from models.phosphorus.serving.cleaning import Cleaned, Cleaner
from models.phosphorus.serving.kriging import Drift, Places
from models.phosphorus.serving.splines import Splines

BOOSTER = "booster"
MAX_SCALE = 3.0
"""A fit to few heats understates its own error, and so overstates what a blank input adds to it."""
MAX_DEVIATIONS = 2.5
"""One extreme feature must not make a heat unlike all others."""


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
class _FromLab:
    """What the recent lab results give for each heat."""

    baseline_ppm: Floats
    correction: Floats
    """Added to the core's log P."""
    variance: Floats
    booster_inputs: Floats


@dataclass(frozen=True)
class Predictor:
    fit: Fit
    estimators: dict[str, Any]

    def prepare(self, cases: Cases, regime: Positions | None = None) -> Prepared:
        regime = self.fit.partition.assign(cases.features, cases.grade) if regime is None else regime
        cleaned = self.fit.cleaner.clean(cases.features, regime)
        scaled = self.fit.scaler.scale(self._frame(cleaned.values))
        return Prepared(
            cases.grade, cleaned, Places(cases.clocks, np.clip(scaled, -MAX_DEVIATIONS, MAX_DEVIATIONS), regime)
        )

    def estimate_rows(self, history: History, rows: Positions, *, explain: bool = False) -> Estimates:
        """Finished heats, each from what was known at its tap."""
        return self.estimate(self.prepare(history.cases(rows)), history, history.recent(rows), explain=explain)

    def estimate(self, heats: Prepared, history: History, recent: Recent, *, explain: bool = False) -> Estimates:
        fit, regime = self.fit, heats.places.regime
        core_ppm = self.core_ppm(heats)
        lab = self._consult_lab(heats, core_ppm, history, recent)
        booster = self.estimators.get(BOOSTER) if len(regime) else None
        boost = booster.predict(lab.booster_inputs, num_threads=1) if booster else 0
        variance = lab.variance + fit.cleaner.blank_variance(heats.cleaned.blank, regime, fit.slopes)
        return Estimates(
            regime=regime,
            p_ppm=core_ppm * np.exp(lab.correction + boost),
            baseline_ppm=lab.baseline_ppm,
            scale=np.minimum(np.sqrt(variance / fit.variance), MAX_SCALE),
            unfamiliar=heats.cleaned.unfamiliar | ~heats.grade.isin([*fit.grades, ""]).to_numpy(),
            booster_inputs=lab.booster_inputs,
            shap=self._explain(heats, core_ppm, lab, booster) if explain else pd.DataFrame(),
        )

    def _consult_lab(self, heats: Prepared, core_ppm: Floats, history: History, recent: Recent) -> _FromLab:
        fit, regime = self.fit, heats.places.regime
        known, which = np.unique(recent.heat, return_inverse=True)
        earlier = self.prepare(history.cases(known[known >= 0]))
        which = np.maximum(which - np.sum(known < 0), 0)

        def of_recent(values: Floats | Positions) -> Floats:
            return np.asarray(np.where(recent.heat >= 0, np.r_[values, np.nan][which], np.nan))

        # The naive guess: an exponentially weighted mean of the regime's known results.
        alike_ppm = np.where(of_recent(earlier.places.regime) == regime[:, None], recent.p_ppm, np.nan)
        average_ppm = fading_mean(alike_ppm, fit.average_keep)
        baseline_ppm = np.where(np.isfinite(alike_ppm).any(axis=1), average_ppm, fit.levels_ppm[regime])
        if not fit.drift:
            correction = np.zeros(len(regime)) if fit.splines or fit.segments else np.log(baseline_ppm / core_ppm)
            return _FromLab(baseline_ppm, correction, np.full(len(regime), fit.variance), np.empty((len(regime), 0)))

        errors = np.log(recent.p_ppm / of_recent(self.core_ppm(earlier)))
        # With no result known, the heats stand in as neighbours that are never picked.
        neighbours = earlier.places if len(earlier.grade) else heats.places
        correction, variance = fit.drift.krige(heats.places, neighbours, which, errors)
        lags = heats.places.clocks[:, [fit.drift.clock]] - of_recent(earlier.places.clocks[:, fit.drift.clock])
        runs = run_inputs(np.log(recent.p_ppm), errors, lags, np.log(core_ppm) + correction, correction)
        inputs = np.column_stack([heats.cleaned.values, regime, runs])
        return _FromLab(baseline_ppm, correction + fit.offset, variance, inputs)

    def _explain(self, heats: Prepared, core_ppm: Floats, lab: _FromLab, booster: Any) -> pd.DataFrame:
        """From the typical heat to its regime's level, on to the core's estimate, and on to the prediction."""
        features = self.fit.cleaner.features
        steps = pd.DataFrame(0.0, range(len(core_ppm)), [*features, GRADE, REGIME, LAB_CORRECTION, RECENT_HEATS])
        steps[LAB_CORRECTION] = lab.correction
        if booster:
            parts = booster_shap(booster, lab.booster_inputs)
            steps[[*features, REGIME]] = parts[:, : len(features) + 1]
            steps[RECENT_HEATS] = parts[:, len(features) + 1 :].sum(axis=1)
        shap = pd.DataFrame(from_log(core_ppm, steps.to_numpy()), columns=steps.columns)
        core = self._core_shap(heats)
        shap[[*features, GRADE]] += core
        level_ppm = core_ppm - core.sum(axis=1)
        shap.insert(0, BASE, self.fit.base_ppm if len(self.fit.partition.names) > 1 else level_ppm)
        shap[REGIME] += level_ppm - shap[BASE]
        return shap

    def core_ppm(self, heats: Prepared) -> Floats:
        """From the heat's own record alone."""
        regime, values = heats.places.regime, heats.cleaned.values
        if splines := self.fit.splines:
            effects = splines.effects(values, heats.grade, regime)
            return np.asarray(np.exp(splines.levels[regime] + effects.sum(axis=1)))
        p_ppm = self.fit.levels_ppm[regime]
        for name, rows in self._segment_rows(regime):
            p_ppm[rows] = self.fit.segments[name].predict_ppm(self.estimators[name], self._frame(values[rows]))
        return np.asarray(np.maximum(p_ppm, self.fit.floor_ppm))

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
