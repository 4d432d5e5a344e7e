"""Inputs made fit for a model, regime by regime: gross errors blanked, tails winsorized and blanks estimated."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
lazy from sklearn.covariance import ShrunkCovariance

from models.common.contracts import Floats, Mask, Positions
from models.common.stored import Array, Stored
from models.phosphorus.features import BALANCE_FEATURES, MAIN_FLUXES, Columns
from models.phosphorus.scaling import Scaler, column_quantiles

MIN_REGIME_HEATS = 40
"""A thinner regime is cleaned as the whole shop is."""
WINSOR_TAIL = 0.001
MIN_SHRINKAGE = 0.01
GROSS_WIDTHS = 2
"""A value is a gross error this many widths outside the range that holds 96% of the regime's heats."""
DISTANCE_MARGIN = 1.15
FAR_SIGMAS = 3


@dataclass(frozen=True)
class Cleaned:
    values: Floats
    """In the features' own units, with no blanks."""
    blank: Mask
    """The values that are estimates."""
    gross: Mask
    """Those of them that replace a gross error."""
    unfamiliar: Mask
    far_count: Positions
    """How many of a heat's measured features lie beyond FAR_SIGMAS. Several do on a route that is new."""


class RegimeCleaner(Stored):
    """How the features of one regime are distributed and move together."""

    scaler: Scaler
    gross_low: Array
    gross_high: Array
    precision: Array
    """The inverse of the features' correlation matrix."""
    usual_distance: float
    """The Mahalanobis distance beyond which a heat is unlike those seen."""

    @classmethod
    def fit(cls, features: pd.DataFrame) -> Self:
        """Returns the ranges and covariance of one regime's heats."""
        values = features.to_numpy(float)
        least, low, tenth, ninth, high, most = column_quantiles(values, [0, 0.02, 0.1, 0.9, 0.98, 1])
        # An addition that is seldom made has no usual range to judge by, so all that was seen is allowed.
        low, high = np.where(tenth == ninth, [least, most], [low, high])
        gross_low, gross_high = low - GROSS_WIDTHS * (high - low), high + GROSS_WIDTHS * (high - low)
        # A new lining is younger than any that a short history has seen.
        gross_low = np.where(features.columns == "age", 0, gross_low)
        sound = features.mask(_gross(values, list(features.columns), gross_low, gross_high))
        scaler = Scaler.fit(sound.fillna(features.loc[:, sound.isna().all()]), WINSOR_TAIL)
        scaled = np.nan_to_num(scaler.scale(sound))
        count, width = scaled.shape
        shrunk = ShrunkCovariance(shrinkage=MIN_SHRINKAGE + width / (4 * count + 2 * width), assume_centered=True)
        precision = shrunk.fit(scaled).precision_ if scaled.any() else np.eye(width)
        # New heats lie further out than those that the fit saw, the more so when those were few.
        margin = DISTANCE_MARGIN * np.sqrt(1 + 2 * width / count)
        return cls(
            scaler=scaler,
            gross_low=gross_low,
            gross_high=gross_high,
            precision=precision,
            usual_distance=margin * float(np.quantile(_distance(scaled, precision), 0.995)),
        )

    def clean(self, features: Floats) -> Cleaned:
        """Returns the cleaned features. A blank takes its expected value given the heat's other features."""
        names = self.scaler.features
        # A lining outgrows every age seen in its first campaign, which is neither an error nor a surprise.
        features = np.where(np.isin(names, "age"), np.minimum(features, self.scaler.high), features)
        gross = _gross(features, names, self.gross_low, self.gross_high)
        scaled = np.where(gross, np.nan, self.scaler.scale(features))
        blank = np.isnan(scaled)
        for pattern, rows in _patterns(blank):
            pull = np.linalg.solve(self.precision[np.ix_(pattern, pattern)], self.precision[np.ix_(pattern, ~pattern)])
            scaled[np.ix_(rows, pattern)] = -scaled[np.ix_(rows, ~pattern)] @ pull.T
        values = np.clip(scaled * self.scaler.std + self.scaler.mean, self.scaler.low, self.scaler.high)
        z_scores = (features - self.scaler.mean) / self.scaler.std
        far = (np.abs(z_scores) > FAR_SIGMAS) & ~np.isin(names, BALANCE_FEATURES)
        unclipped = np.where(blank, scaled, z_scores)
        usual = self.usual_distance * _far_in((~blank).sum(axis=1)) / _far_in(np.array(blank.shape[1]))
        unfamiliar = gross.any(axis=1) | (_distance(unclipped, self.precision) > usual)
        return Cleaned(values, blank, gross, unfamiliar, far.sum(axis=1))

    def blank_variance(self, blank: Mask, slopes: Floats) -> Floats:
        """Returns what not knowing the blank features adds to the variance of a linear function of the features."""
        variance = np.zeros(len(blank))
        for pattern, rows in _patterns(blank):
            weights = (slopes * self.scaler.std)[pattern]
            variance[rows] = weights @ np.linalg.solve(self.precision[np.ix_(pattern, pattern)], weights)
        return variance


class Cleaner(Stored):
    features: list[str]
    regimes: list[RegimeCleaner]

    @classmethod
    def fit(cls, features: pd.DataFrame, regime: Positions, regime_count: int) -> Self:
        """Returns a cleaner for each regime."""
        cleaners = []
        for index in range(regime_count):
            own = features[regime == index]
            own = own if len(own) >= MIN_REGIME_HEATS else features
            cleaners.append(RegimeCleaner.fit(own.fillna(features.loc[:, own.isna().all()].median())))
        return cls(features=list(features.columns), regimes=cleaners)

    def clean(self, features: pd.DataFrame | Floats, regime: Positions) -> Cleaned:
        """Returns each heat cleaned as its regime is."""
        if isinstance(features, pd.DataFrame):
            features = features.reindex(columns=self.features).to_numpy(float)
        shape, count = features.shape, len(features)
        masks = np.empty(shape, bool), np.empty(shape, bool), np.empty(count, bool)
        whole = Cleaned(np.empty(shape), *masks, np.empty(count, np.intp))
        for index in np.unique(regime):
            for name, part in vars(self.regimes[index].clean(features[regime == index])).items():
                getattr(whole, name)[regime == index] = part
        return whole

    def matrix(self, features: Columns, count: int) -> Floats:
        """Returns a row for each of `count` heats, with the model's features in order."""
        columns = [features.get(name, np.full(count, np.nan)) for name in self.features]
        return np.reshape(columns, (len(columns), count)).T

    def by_heat(self, statistic: Literal["low", "high", "mean", "std"], regime: Positions) -> Floats:
        """Returns a row for each heat: the statistic of every feature in its regime."""
        return np.asarray(np.array([getattr(each.scaler, statistic) for each in self.regimes])[regime])

    def blank_variance(self, blank: Mask, regime: Positions, slopes: Floats) -> Floats:
        """Returns what each heat's blanks add to the variance of a linear function of the features."""
        variance = np.zeros(len(blank))
        for index in np.unique(regime):
            variance[regime == index] = self.regimes[index].blank_variance(blank[regime == index], slopes)
        return variance


def _gross(values: Floats, names: list[str], low: Floats, high: Floats) -> Mask:
    """Values far outside practice, such as a slipped decimal point, and the slag balance worked out from them."""
    gross = (values < low) | (values > high)
    spoilt = gross[:, np.isin(names, MAIN_FLUXES)].any(axis=1)
    return np.asarray(gross | np.outer(spoilt, np.isin(names, BALANCE_FEATURES)))


def _distance(scaled: Floats, precision: Floats) -> Floats:
    # JSON keeps no shape for the empty matrix of a shop without features.
    return np.asarray(np.sqrt(np.sum(scaled @ precision.reshape(scaled.shape[1], scaled.shape[1]) * scaled, axis=1)))


def _far_in(dimensions: Positions) -> Floats:
    """A distance that a normal sample seldom exceeds. A heat with fewer known features has fewer to differ in."""
    return np.asarray(np.sqrt(dimensions) + 3)


def _patterns(blank: Mask) -> list[tuple[Mask, list[int]]]:
    """Each combination of blank features, with the rows that have it."""
    groups: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(blank.any(axis=1)):
        groups.setdefault(blank[row].tobytes(), []).append(int(row))
    return [(blank[rows[0]], rows) for rows in groups.values()]
