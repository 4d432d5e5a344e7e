"""Fits a recipe to the heats whose P is known."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
lazy from sklearn.linear_model import Ridge

from models.common.boosters import fit_booster
from models.common.contracts import Floats, Positions
from models.phosphorus.history import Cases, History
from models.phosphorus.labels import GRADE
from models.phosphorus.paper.segments import MIN_SEGMENT_HEATS, Sample, fit_segment
from models.phosphorus.recipe import GLOBAL, MOVING_AVERAGE, Recipe, forced, usable_features
from models.phosphorus.regimes.partition import Partition
from models.phosphorus.scaling import Scaler
from models.phosphorus.serving.booster import BOOSTER_PARAMETERS, BOOSTER_ROUNDS
from models.phosphorus.serving.cleaning import Cleaner
from models.phosphorus.serving.kriging import MIN_VARIANCE
from models.phosphorus.serving.predictor import BOOSTER, Learned, Predictor
from models.phosphorus.serving.splines import Pilot, Splines
from plant.errors import NotEnoughData

MIN_MODEL_HEATS = 30
"""With fewer, any recipe is fitted as the moving average."""
MAX_HEATS = 12_000
"""A fit takes the latest, which bounds its time and memory. Older heats would add next to nothing."""
MIN_BOOSTER_HEATS = 300
BOOSTER_HEATS = 4000
CALIBRATION_HEATS = 1600
SLOPE_PENALTY = 0.01
"""For each heat. It keeps nearly collinear flux features from cancelling."""
AVERAGE_DECAYS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)


class RecipeFitter:
    """Fits any recipe to one set of targets, doing once the steps that recipes share."""

    def __init__(self, history: History, targets_ppm: Floats, partition: Partition) -> None:
        self.history = history
        self.rows, self._cases, self.p_ppm = analysed(history, targets_ppm)
        self._forced_in = forced(history.unit, "force_in")
        self._fitted: dict[str, Predictor] = {}
        self._average = self._fit_average(partition.refit(self._cases))
        self.heats = self._average.prepare(self._cases)

    @cached_property
    def samples(self) -> dict[str, Sample]:
        """Returns the paper's segments that have enough heats: all of them, then each regime."""
        names, regime = self._average.learned.partition.names, self.heats.kernel_inputs.regime
        whole = Sample(pd.DataFrame(self.heats.cleaned.values, columns=self._cases.features.columns), self.p_ppm)
        samples = {GLOBAL: whole} | {name: whole.take(regime == at) for at, name in enumerate(names) if len(names) > 1}
        return {name: each for name, each in samples.items() if len(each) >= MIN_SEGMENT_HEATS and each.values.size}

    def fit(self, recipe: Recipe) -> Predictor:
        """Returns the fitted recipe."""
        key = recipe.model_dump_json(exclude={"partition", "summary"})
        if key not in self._fitted:
            self._fitted[key] = self._fit(recipe)
        return self._fitted[key]

    def _fit(self, recipe: Recipe) -> Predictor:
        if recipe.core == MOVING_AVERAGE or len(self.rows) < MIN_MODEL_HEATS:
            return self._average
        if recipe.boosted:
            return self._boost(self.fit(recipe.but(boosted=False)))
        if recipe.corrected:
            return self._correct(self.fit(recipe.but(corrected=False)))
        core = self._fit_splines() if recipe.core == "pooled splines" else self._fit_paper(recipe)
        log_core = np.log(core.core_ppm(self.heats))
        variance = max(float(np.var(np.log(self.p_ppm) - log_core)), MIN_VARIANCE)
        return _with(core, slopes=self._slopes(log_core), variance=variance)

    def _fit_average(self, partition: Partition) -> Predictor:
        features, regime = self._cases.features, partition.assign(self._cases)
        by_regime = pd.Series(self.p_ppm).groupby(regime)
        runs = [run for _, run in by_regime]

        def average_error(decay: float) -> float:
            return float(sum((run.ewm(alpha=1 - decay).mean().shift() - run).abs().sum() for run in runs))

        cleaner = Cleaner.fit(features, regime, len(partition.names))
        learned = Learned(
            partition=partition,
            cleaner=cleaner,
            scaler=Scaler.fit(pd.DataFrame(cleaner.clean(features, regime).values, columns=features.columns)),
            grades=sorted(set(self._cases.grade)),
            base_ppm=float(self.p_ppm.mean()),
            levels_ppm=by_regime.mean().reindex(range(len(partition.names))).fillna(self.p_ppm.mean()).to_numpy(),
            floor_ppm=float(self.p_ppm.min()) / 2,
            log_std=float(np.log(self.p_ppm).std()),
            average_decay=min(AVERAGE_DECAYS, key=average_error),
            slopes=np.zeros(features.shape[1]),
            adaptive=True,
        )
        return Predictor(learned, {})

    @cached_property
    def _categories(self) -> pd.DataFrame:
        categories = self._cases.categories
        return categories.loc[:, (categories.nunique() > 1) | (categories.columns == GRADE)]

    @cached_property
    def _pilot(self) -> Pilot:
        return Pilot.fit(self.heats.kernel_inputs, self._categories, np.log(self.p_ppm))

    def _fit_splines(self) -> Predictor:
        values, inputs = self.heats.cleaned.values, self.heats.kernel_inputs
        regimes, is_forced = self._average.learned.partition.names, self._cases.features.columns.isin(self._forced_in)
        splines = Splines.fit(values, self._categories, inputs, self._pilot, len(regimes), is_forced)
        return _with(self._average, splines=splines)

    def _fit_paper(self, recipe: Recipe) -> Predictor:
        if GLOBAL not in self.samples:
            return self._average
        names = self._average.learned.partition.names
        own = [name for name in names if name in recipe.choices and name in self.samples]
        own = own if recipe.core == "paper, by regime" else []
        segments, estimators = {}, {}
        for name in own if own == names else [*own, GLOBAL]:
            sample = self.samples[name].without_outliers()
            segments[name], estimators[name] = fit_segment(recipe.choices[name], sample, self._forced_in)
        return Predictor(self._average.learned.but(segments=segments), estimators)

    def _correct(self, core: Predictor) -> Predictor:
        residuals = np.log(self.p_ppm / core.core_ppm(self.heats))
        inputs, limit = self.heats.kernel_inputs, 4 * float(residuals.std())
        residuals = np.clip(residuals, -limit, limit)
        covariance = self._pilot.covariance.refined(inputs, residuals)
        latest = np.arange(len(residuals))[-CALIBRATION_HEATS:]
        left, std = covariance.whiten(inputs[latest], residuals[latest])
        return _with(
            core, covariance=covariance, offset=float(np.median(left * std)), variance=float(np.median(std)) ** 2
        )

    def _boost(self, corrected: Predictor) -> Predictor:
        if len(self.rows) < MIN_BOOSTER_HEATS:
            return corrected
        latest = slice(-BOOSTER_HEATS, None)
        estimates = corrected.estimate_rows(self.history, self.rows[latest])
        residuals = np.log(self.p_ppm[latest] / estimates.p_ppm)
        booster = fit_booster("LightGBM", BOOSTER_PARAMETERS, estimates.booster_inputs, residuals, BOOSTER_ROUNDS)
        return Predictor(corrected.learned, corrected.estimators | {BOOSTER: booster})

    def _slopes(self, log_core: Floats) -> Floats:
        """Ridge slopes of the core's log P on the features, both centred within regimes."""
        table = pd.DataFrame(np.column_stack([self.heats.kernel_inputs.scaled, log_core]))
        within = (table - table.groupby(self.heats.kernel_inputs.regime).transform("mean")).to_numpy()
        if within.shape[1] == 1:
            return np.empty(0)
        ridge = Ridge(SLOPE_PENALTY * len(within), fit_intercept=False).fit(within[:, :-1], within[:, -1])
        return np.asarray(ridge.coef_ / self._average.learned.scaler.std)


def analysed(history: History, targets_ppm: Floats) -> tuple[Positions, Cases, Floats]:
    """Returns the latest heats that have a target: their rows, usable features and P. With none, it is an error."""
    rows = np.flatnonzero(np.isfinite(targets_ppm))[-MAX_HEATS:]
    if not len(rows):
        raise NotEnoughData(f"{history.unit.name} has no heat with a lab result for P to learn from.")
    cases = history.cases(rows)
    return rows, replace(cases, features=usable_features(cases.features, history.unit)), targets_ppm[rows]


def _with(predictor: Predictor, **learned: object) -> Predictor:
    return Predictor(predictor.learned.but(**learned), predictor.estimators)
