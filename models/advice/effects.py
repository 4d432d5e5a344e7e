"""The one estimator of effects, shared by windows, charges, trials and comparisons.

For rows in time order, with treatments D, confounders X and unrecorded drift in the residual u:

    y[t] = D[t] b + X[t] g + u[t],        u[t] = sum over k of c[k] m[k](u)[t] + e[t]

where m[k] is an exponentially weighted mean of earlier rows. Subtracting sum c[k] m[k] from every column takes the
drift out of both sides (feasible generalised least squares; Cochrane and Orcutt 1949, with the lag structure of Corsi
2009). It looks only backward: a smoother through time would be biased by crews who react to earlier results. X is then
regressed out of y and D, and b is the slope between the remainders (Frisch and Waugh 1933; Lovell 1963). Its covariance
is the jackknife that leaves out one block of time at a time (MacKinnon, Nielsen and Webb 2023).
"""

from dataclasses import dataclass, replace
from math import inf, nan, sqrt
from typing import Self

import numpy as np
import pandas as pd
lazy from scipy.optimize import nnls
lazy from scipy.special import ndtri, stdtr, stdtrit

from models.common.contracts import Floats, Mask, Positions

HALF_LIVES = (0.7, 4, 16, 64, 256)
"""In rows: from slag carried over from the last heat to a lime delivery that lasts for weeks."""
ROWS_A_TERM = 8
"""Fewer rows for each fitted term would spend the data on the confounders."""
FEWEST_BLOCKS = 60
POWER = 0.842
"""An effect this many standard errors beyond a threshold passes it four times in five."""
RIDGE = 1e-8
"""A share of each term's own square. It only settles terms that repeat each other."""


@dataclass(frozen=True)
class Effect:
    """An estimate with its standard error. The default stands for too little evidence to say."""

    size: float = nan
    error: float = inf
    freedom: float = 1.0
    """The degrees of freedom of its t distribution."""

    def margin(self, confidence: float = 0.9) -> float:
        """Returns half the width of the interval."""
        return float(stdtrit(self.freedom, (1 + confidence) / 2)) * self.error

    @property
    def low(self) -> float:
        """The lower end of the 90% interval."""
        return self.size - self.margin() if self.error < inf else -inf

    @property
    def high(self) -> float:
        """The upper end of the 90% interval."""
        return self.size + self.margin() if self.error < inf else inf

    @property
    def z_score(self) -> float:
        """The standard normal score with the same tail probability, and the sign of the effect."""
        if self.error == inf:
            return 0.0
        tail = max(stdtr(self.freedom, -abs(self.size) / self.error), 1e-300)
        return float(-np.sign(self.size) * ndtri(tail))


@dataclass(frozen=True)
class Effects:
    """The joint effects of several treatments."""

    sizes: Floats
    covariance: Floats
    free_share: Floats
    """The share of each treatment's variance that confounders, drift and the other treatments leave."""
    outcome: Floats
    treatments: Floats
    """Both sides, with confounders and drift taken out."""
    blocks: Positions
    noise: float
    """The standard deviation of e."""

    def contrast(self, weights: Floats) -> Effect:
        """Returns a weighted sum of the effects, with few degrees of freedom where a few blocks carry it."""
        influence = self.treatments @ np.linalg.solve(_gram(self.treatments), weights)
        shares = np.bincount(self.blocks, influence**2)
        if not shares.any():
            return Effect()
        freedom = max(1.0, shares.sum() ** 2 / (shares @ shares) - 1)
        # The jackknife can come out small by luck, so the error is at least that of independent rows.
        variance = max(weights @ self.covariance @ weights, self.noise**2 * shares.sum(), 1e-18)
        return Effect(float(weights @ self.sizes), sqrt(variance), freedom)

    def against_mean(self, counts: Floats) -> list[Effect]:
        """Returns each group's effect against the mean of them all, for treatments that mark groups of these sizes."""
        return [self.contrast(one - counts / counts.sum()) for one in np.eye(len(counts))]


@dataclass(frozen=True)
class DriftFilter:
    """Takes from each row what the rows before it lead one to expect."""

    weights: Floats
    """c: a row for the means over all rows, and one for those within a group; a column a half-life."""
    half_lives: tuple[float, ...] = HALF_LIVES
    groups: Positions | None = None
    """For groups, such as grades, that may also drift apart."""
    delay: int = 1
    """The nearest earlier row that counts. It is above one where neighbouring outcomes overlap."""

    @classmethod
    def fit(
        cls, outcome: Floats, terms: Floats, groups: Positions | None = None, delay: int = 1, memory: float = inf
    ) -> Self:
        """Returns the filter that best whitens what the terms, an intercept among them, leave of the outcome.

        With a `memory`, the longest half-life, the drift is never expected to return to an older level.
        """
        half_lives = HALF_LIVES if memory == inf else (*(each for each in HALF_LIVES if 2 * each < memory), memory)
        fitted = cls(np.zeros((1 if groups is None else 2, len(half_lives))), half_lives, groups, delay)
        for _ in range(2):
            residuals = outcome - terms @ slopes(fitted(outcome), fitted(terms))
            means = [fitted._earlier_mean(residuals, *place) for place in np.ndindex(fitted.weights.shape)]
            weights = nnls(np.column_stack(means), residuals, maxiter=1000)[0].reshape(fitted.weights.shape)
            weights /= max(1, weights.sum())
            weights[-1, -1] += (1 - weights.sum()) * (memory < inf)
            fitted = replace(fitted, weights=weights)
        return fitted

    def __call__(self, columns: Floats) -> Floats:
        """Returns the columns without their drift."""
        filtered = columns.astype(float)
        for within_group, place in np.argwhere(self.weights > 0).tolist():
            filtered -= self.weights[within_group, place] * self._earlier_mean(columns, within_group, place)
        return filtered

    def _earlier_mean(self, columns: Floats, within_group: int, place: int) -> Floats:
        if self.groups is None or not within_group:
            return earlier_mean(columns, self.half_lives[place], self.delay)
        means = np.zeros(columns.shape)
        for rows in (self.groups == group for group in np.unique(self.groups)):
            means[rows] = earlier_mean(columns[rows], self.half_lives[place], self.delay)
        return means


def estimate(outcome: Floats, treatments: Floats, confounders: Floats, hours: Floats) -> Effects:
    """Returns the effects of the treatments' columns on the outcome. Rows are in time order, and have no blanks."""
    confounders = np.column_stack([np.ones(len(outcome)), confounders])
    without_drift = DriftFilter.fit(outcome, np.column_stack([treatments, confounders]))
    free = remainders(without_drift(np.column_stack([outcome, treatments])), without_drift(confounders))
    return regress(free[:, 0], free[:, 1:], time_blocks(hours), confounders.shape[1] / len(outcome), treatments)


def regress(outcome: Floats, treatments: Floats, blocks: Positions, spent_share: float, raw: Floats) -> Effects:
    """Returns the effects between two remainders, on which the confounders spent a share of the degrees of freedom.

    `raw` holds the treatments as they were recorded.
    """
    gram = _gram(treatments)
    sizes = np.linalg.solve(gram, treatments.T @ outcome)
    edges = np.flatnonzero(np.diff(blocks, prepend=-1))
    residuals = (outcome - treatments @ sizes) / sqrt(max(1 - spent_share, 0.01))
    scores = np.add.reduceat(treatments * residuals[:, None], edges)
    if treatments.shape[1] == 1:
        grams = np.add.reduceat(treatments**2, edges)[:, :, None]
    else:
        grams = np.array([part.T @ part for part in np.split(treatments, edges[1:])])
    shifts = np.linalg.solve(gram - grams, scores[:, :, None])[:, :, 0]
    free_share = 1 / np.diag(np.linalg.inv(gram)) / np.maximum(len(raw) * raw.var(axis=0), 1e-12)
    free_share[raw.var(axis=0) == 0] = 0
    return Effects(sizes, shifts.T @ shifts, free_share, outcome, treatments, blocks, sqrt(np.mean(residuals**2)))


def slopes(columns: Floats, terms: Floats) -> Floats:
    """Returns the least-squares coefficients of the columns on the terms."""
    return np.linalg.solve(_gram(terms), terms.T @ columns)


def remainders(columns: Floats, confounders: Floats) -> Floats:
    """Returns what the confounders do not explain of each column."""
    return np.asarray(columns - confounders @ slopes(columns, confounders))


def earlier_mean(columns: Floats, half_life: float, delay: int = 1) -> Floats:
    """Returns for each row the exponentially weighted mean of the rows before it, and zero for the first."""
    means = pd.DataFrame(columns).ewm(halflife=half_life).mean().shift(delay, fill_value=0)
    return means.to_numpy(float).reshape(columns.shape)


def recent_history(outcome: Floats, controls: Floats, confounders: Floats) -> Floats:
    """Returns how far the outcome and the controls lately stood from their usual values, as further confounders.

    Crews set a control by the last results, and by what no signal records but their earlier heats give away.
    """
    recorded = np.column_stack([outcome, controls])
    departures = remainders(recorded, np.column_stack([np.ones(len(outcome)), confounders]))
    return np.column_stack([earlier_mean(departures, half_life) for half_life in HALF_LIVES[:-1]])


def epoch_hours(times: pd.Series[pd.Timestamp] | pd.DatetimeIndex) -> Floats:
    """Returns the times as hours since 1970."""
    return np.asarray((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(hours=1), float)


def time_blocks(hours: Floats, shortest_h: float = 4) -> Positions:
    """Returns each row's block, counted from zero.

    Blocks are fixed in the calendar and grow by doubling, so a night's new rows seldom regroup the old ones.
    """
    doublings = max(np.floor(np.log2(max(np.ptp(hours), 1) / FEWEST_BLOCKS / shortest_h)), 0)
    return np.unique(hours // (shortest_h * 2**doublings), return_inverse=True)[1]


def smooth_terms(signals: pd.DataFrame) -> dict[str, Floats]:
    """Returns the columns of a broken line for each signal that varies, with as many bends as the rows can carry."""
    bends = int(np.clip(len(signals) // (ROWS_A_TERM * max(1, signals.shape[1])) - 1, 0, 3))
    terms = {}
    for name, column in signals.items():
        if column.min() < column.max():
            values = cleaned(column.to_numpy(float))
            knots = np.unique(np.quantile(values, np.arange(bends + 1) / (bends + 1)))
            terms[str(name)] = np.maximum(values[:, None] - knots, 0) / (np.ptp(values) or 1)
    return terms


def wild(values: Floats, widths: float = 1.5) -> Mask:
    """Returns which values are blank, or as far from the rest of their column as a tenfold typing error is."""
    if np.isnan(values).all():
        return np.isnan(values)
    low, high = np.nanquantile(values, [0.03, 0.97], axis=0)
    reach = np.where(high > low, widths * (high - low), inf)
    return np.asarray(~((values >= low - reach) & (values <= high + reach)))


def without_wild(signals: pd.DataFrame) -> pd.DataFrame:
    """Returns the signals with their wild values blank."""
    return pd.DataFrame({name: each.mask(wild(each.to_numpy(float))) for name, each in signals.items()}, signals.index)


def rows_to_find(size: float, noise: float) -> float:
    """Returns how many rows, set against a known level, find an effect four times in five with a 90% interval."""
    return float(((ndtri(0.95) + POWER) * noise / size) ** 2)


def cleaned(values: Floats) -> Floats:
    """Returns the values as a regression takes them. Wild ones count as typical, since a few would flatten a line."""
    low, typical = np.nanquantile(values, [0.03, 0.5])
    sound = np.where(wild(values), typical, values)
    # Amounts and ratios act by their proportions.
    return np.log(sound.clip(low / 2)) if low > 0 else sound


def _gram(terms: Floats) -> Floats:
    gram = terms.T @ terms
    return np.asarray(gram + np.diag(RIDGE * np.diag(gram) + 1e-12))
