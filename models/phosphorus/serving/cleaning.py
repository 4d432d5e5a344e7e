"""Inputs made fit for a model, regime by regime: gross errors blanked, tails winsorized and blanks estimated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.stored import Array, Stored
from models.phosphorus.features import BALANCE_FEATURES, MAIN_FLUXES
from models.phosphorus.scaling import Scaler

MIN_REGIME_HEATS = 40
"""A thinner regime is cleaned as the whole shop is."""
WINSOR_TAIL = 0.002
MIN_SHRINKAGE = 0.01
GROSS_WIDTHS = 2
"""A value is a gross error this many widths outside the range that holds 96% of the regime's heats."""
DISTANCE_MARGIN = 1.15


@dataclass(frozen=True)
class Cleaned:
    values: Floats
    """In the features' own units, with no blanks."""
    blank: Mask
    """The values that are estimates."""
    gross: Mask
    """Those of them that replace a gross error."""
    unfamiliar: Mask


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
        from sklearn.covariance import ShrunkCovariance

        values = features.to_numpy(float)
        low, high = np.nanquantile(values, [0.02, 0.98], axis=0).reshape(2, -1)
        # An addition that is seldom made has no usual range to judge by, so all that was seen is allowed.
        seldom = np.nanquantile(values, 0.9, axis=0) == np.nanquantile(values, 0.1, axis=0)
        low = np.where(seldom, np.nanmin(values, axis=0), low)
        high = np.where(seldom, np.nanmax(values, axis=0), high)
        gross_low, gross_high = low - GROSS_WIDTHS * (high - low), high + GROSS_WIDTHS * (high - low)
        sound = features.mask(_gross(features, gross_low, gross_high))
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

    def clean(self, features: pd.DataFrame) -> Cleaned:
        """Returns the cleaned features. A blank takes its expected value given the heat's other features."""
        if "age" in features:
            # A lining outgrows every age seen in its first campaign, which is neither an error nor a surprise.
            features = features.assign(
                age=features["age"].clip(upper=self.scaler.high[self.scaler.features.index("age")])
            )
        gross = _gross(features, self.gross_low, self.gross_high)
        scaled = np.where(gross, np.nan, self.scaler.scale(features))
        blank = np.isnan(scaled)
        for pattern, rows in _patterns(blank):
            pull = np.linalg.solve(self.precision[np.ix_(pattern, pattern)], self.precision[np.ix_(pattern, ~pattern)])
            scaled[np.ix_(rows, pattern)] = -scaled[np.ix_(rows, ~pattern)] @ pull.T
        values = np.clip(scaled * self.scaler.std + self.scaler.mean, self.scaler.low, self.scaler.high)
        unclipped = np.where(blank, scaled, (features.to_numpy(float) - self.scaler.mean) / self.scaler.std)
        usual = self.usual_distance * _far_in((~blank).sum(axis=1)) / _far_in(np.array(blank.shape[1]))
        return Cleaned(values, blank, gross, gross.any(axis=1) | (_distance(unclipped, self.precision) > usual))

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

    def clean(self, features: pd.DataFrame, regime: Positions) -> Cleaned:
        """Returns each heat cleaned as its regime is."""
        features = features.reindex(columns=self.features)
        masks = (np.empty(shape, bool) for shape in (features.shape, features.shape, len(features)))
        whole = Cleaned(np.empty(features.shape), *masks)
        for index in np.unique(regime):
            for name, part in vars(self.regimes[index].clean(features[regime == index])).items():
                getattr(whole, name)[regime == index] = part
        return whole

    def within_practice(self, features: pd.DataFrame, regime: Positions) -> pd.DataFrame:
        """Returns the features winsorized, and not otherwise cleaned."""
        low = np.array([each.scaler.low for each in self.regimes])[regime]
        high = np.array([each.scaler.high for each in self.regimes])[regime]
        return pd.DataFrame(np.clip(features.to_numpy(float), low, high), features.index, features.columns)

    def blank_variance(self, blank: Mask, regime: Positions, slopes: Floats) -> Floats:
        """Returns what each heat's blanks add to the variance of a linear function of the features."""
        variance = np.zeros(len(blank))
        for index in np.unique(regime):
            variance[regime == index] = self.regimes[index].blank_variance(blank[regime == index], slopes)
        return variance


def _gross(features: pd.DataFrame, low: Floats, high: Floats) -> Mask:
    """Values far outside practice, such as a slipped decimal point, and the slag balance worked out from them."""
    values = features.to_numpy(float)
    gross = (values < low) | (values > high)
    spoilt = gross[:, features.columns.isin(MAIN_FLUXES)].any(axis=1)
    return np.asarray(gross | np.outer(spoilt, features.columns.isin(BALANCE_FEATURES)))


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
