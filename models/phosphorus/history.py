"""A converter's history as arrays, and which lab results were known at each tap."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.splits import excluded, forward_folds
from models.phosphorus.features import heat_features
from plant.config import Converter
from plant.records import Heats

MAX_NUMBER_STEP = 50
RECENT_RESULTS = 100
RECENT_PERIOD = timedelta(days=30)


@dataclass(frozen=True)
class Recent:
    """A row a heat: the latest lab results of earlier heats, newest first."""

    heat: Positions
    """Positions in the history, padded with -1."""
    p_ppm: Floats
    """Padded with NaN."""


@dataclass(frozen=True)
class Cases:
    """Heats, finished or planned, as a model takes them."""

    features: pd.DataFrame
    grade: "pd.Series[str]"
    clocks: Floats
    """As in `History.clocks`."""


class History:
    """Heats by position in tap order."""

    def __init__(self, heats: Heats, unit: Converter) -> None:
        self.unit = unit
        self.inputs = heats.inputs.reset_index(drop=True)
        self.features = heat_features(self.inputs, unit)
        self.tapped_at = pd.DatetimeIndex(self.inputs["tapped_at"]).as_unit("us")
        self.trainable: Mask = ~excluded(self.tapped_at, unit)
        heat = pd.Index(self.inputs["heat_id"]).get_indexer(pd.Index(heats.labs["heat_id"]))
        p_ppm = heats.labs["p_ppm"].to_numpy(float)
        self._lab_heat = heat[heat >= 0]
        self._lab_p_ppm = np.where(p_ppm > 0, p_ppm, np.nan)[heat >= 0]
        self._lab_known_at = pd.DatetimeIndex(pd.to_datetime(heats.labs["known_at"], utc=True)).as_unit("us")[heat >= 0]

    def __len__(self) -> int:
        return len(self.inputs)

    def cases(self, rows: Positions) -> Cases:
        return Cases(self.features.iloc[rows], self.inputs["grade"].iloc[rows], self.clocks[rows])

    def p_ppm(self, before: pd.Timestamp | None = None) -> Floats:
        """Each heat's latest result, of those known before a moment if one is given. NaN without one."""
        known = slice(None if before is None else self._lab_known_at.searchsorted(before))
        latest = pd.Series(self._lab_p_ppm[known], self._lab_heat[known])
        return latest[~latest.index.duplicated(keep="last")].reindex(range(len(self))).to_numpy(float)

    def targets(self, first_unseen: int | None = None) -> Floats:
        """The P that a fit may learn from, if it is to predict the heat at `first_unseen` and later ones."""
        if first_unseen is None:
            return np.where(self.trainable, self.p_ppm(), np.nan)
        moment = self.tapped_at[first_unseen]
        return np.where(self.trainable & (self.tapped_at < moment), self.p_ppm(moment), np.nan)

    def forward_blocks(self, rows: Positions, count: int, share: float) -> list[Positions]:
        """The last share of these rows in consecutive blocks, leaving out any with nothing earlier to learn from."""
        learnable_at = pd.DatetimeIndex(self.first_results["known_at"].where(self.trainable))
        blocks = [rows[fold.test] for fold in forward_folds(self.tapped_at[rows], learnable_at[rows], count, share)]
        return [block for block in blocks if np.isfinite(self.targets(block[0])).any()]

    @cached_property
    def first_results(self) -> pd.DataFrame:
        """`known_at` and `p_ppm` of each heat's first lab version, on the heats' positions."""
        versions = pd.DataFrame({"known_at": self._lab_known_at, "p_ppm": self._lab_p_ppm}).set_axis(self._lab_heat)
        return versions[~versions.index.duplicated()].reindex(range(len(self)))

    @cached_property
    def clocks(self) -> Floats:
        """Three measures of how far the run has gone at each heat: heats on record, heat numbers, and hours.

        Heat numbers reveal the heats that the record lacks. Where they do not count up, the clock just ticks evenly.
        """
        number = self.inputs["heat_id"].astype(str).str.extract(r"([0-9]{1,6})[^0-9]*$")[0].astype(float)
        steps = number.diff().abs().clip(1, MAX_NUMBER_STEP).fillna(1)
        hours = (self.tapped_at - pd.Timestamp(0, tz="UTC")).total_seconds() / 3600
        return np.column_stack([np.arange(len(self)), steps.cumsum(), hours])

    def clocks_ahead(self, rows: Positions, heats: int) -> Floats:
        """The clocks expected so many heats after each of these ascending rows, at the pace before the first."""
        if not len(self):
            return np.zeros((len(rows), self.clocks.shape[1]))
        steps = np.diff(self.clocks[: rows[0] + 1][-RECENT_RESULTS:], axis=0)
        return np.asarray(self.clocks[rows] + heats * (np.median(steps, axis=0) if len(steps) else 1))

    @cached_property
    def campaign_start(self) -> Positions:
        """For each heat, the first one since the latest dated event or reline."""
        starts = np.zeros(len(self) + 1, bool)
        for event in self.unit.events:
            starts[self.tapped_at.searchsorted(event.at)] = True
        since_event = np.maximum.accumulate(np.where(starts[:-1], np.arange(len(self)), 0))
        return np.maximum(since_event, since_reline(self.inputs["age"])) if "age" in self.inputs else since_event

    def recent(self, rows: Positions) -> Recent:
        """What the lab had reported by the tap of each of these ascending rows, never the heat's own result."""
        taps = self.tapped_at[rows]
        first = np.maximum(self.tapped_at.searchsorted(taps - RECENT_PERIOD), self.campaign_start[rows])
        return self._recent(first, rows, self._lab_known_at.searchsorted(taps, side="right"))

    def latest(self, count: int) -> Recent:
        """All that the lab has reported, repeated for `count` heats still to be made."""
        first = 0
        if len(self) and all(event.at <= self.tapped_at[-1] for event in self.unit.events):
            first = max(int(self.tapped_at.searchsorted(self.tapped_at[-1] - RECENT_PERIOD)), self.campaign_start[-1])
        elif len(self):
            first = len(self)
        return self._recent(np.full(count, first), np.full(count, len(self)), np.full(count, len(self._lab_heat)))

    def _recent(self, first: Positions, stop: Positions, versions: Positions) -> Recent:
        heat = np.full((len(first), RECENT_RESULTS), -1)
        p_ppm = np.full(heat.shape, np.nan)
        reported = np.full(len(self), np.nan)
        read = 0
        for row in range(len(first)):
            for version in range(read, versions[row]):
                if self.trainable[self._lab_heat[version]]:
                    reported[self._lab_heat[version]] = self._lab_p_ppm[version]
            read = versions[row]
            known = first[row] + np.flatnonzero(np.isfinite(reported[first[row] : stop[row]]))[::-1][:RECENT_RESULTS]
            heat[row, : len(known)] = known
            p_ppm[row, : len(known)] = reported[known]
        return Recent(heat, p_ppm)


def since_reline(age: "pd.Series[float]") -> Positions:
    """For each heat, the latest one at which the age fell by half, judged from the ages up to its own.

    A fall counts at once, and is taken back as a typing error if the next age does not bear it out.
    """
    known = age.dropna()
    # The lower of two, so that the heat after one with a digit too many is no fall.
    half = known.rolling(2, min_periods=1).min().shift() / 2
    fall = pd.Series(known.index, known.index).where(known < half)
    borne_out = fall.shift().where(known < half.shift()).ffill()
    return np.asarray(fall.fillna(borne_out).fillna(0).reindex(age.index).ffill().fillna(0), np.intp)
