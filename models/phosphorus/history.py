"""A converter's history as arrays, and which lab results were known at each tap."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.folds import excluded, learnable
from models.phosphorus.features import feature_name, heat_features
from models.phosphorus.linings import lining_starts
from plant.config import Converter
from plant.identity import folded, heat_number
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
    categories: pd.DataFrame
    """As from `category_keys`."""
    clocks: Floats
    """As in `History.clocks`."""

    @property
    def grade(self) -> pd.Series[str]:
        """Returns the key of each heat's grade."""
        return self.categories["grade"]


class History:
    """Heats by position in tap order."""

    def __init__(self, heats: Heats, unit: Converter) -> None:
        self.unit, self.heats = unit, heats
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

    def records(self, rows: Positions) -> pd.DataFrame:
        """Returns the heats' inputs and categories."""
        return self.inputs.iloc[rows].join(self.heats.categories, on="heat_id")

    def cases(self, rows: Positions) -> Cases:
        """Returns the heats as a model takes them."""
        return Cases(self.features.iloc[rows], self.categories.iloc[rows], self.clocks[rows])

    @cached_property
    def categories(self) -> pd.DataFrame:
        """Returns the keys of every heat's grade and categories."""
        return category_keys(self.records(np.arange(len(self))), self.unit)

    def p_ppm(self, before: pd.Timestamp | None = None) -> Floats:
        """Returns each heat's latest result, of those known before a moment if one is given. NaN without one."""
        known = learnable(self._lab_known_at, before)
        latest = pd.Series(self._lab_p_ppm[known], self._lab_heat[known])
        return latest[~latest.index.duplicated(keep="last")].reindex(range(len(self))).to_numpy(float)

    def targets(self, first_unseen: int | None = None) -> Floats:
        """Returns the P that a fit may learn from, if it is to predict the heat at `first_unseen` and later ones."""
        moment = None if first_unseen is None else self.tapped_at[first_unseen]
        return np.where(self.trainable & learnable(self.tapped_at, moment), self.p_ppm(moment), np.nan)

    def testable(self, blocks: list[Positions]) -> list[Positions]:
        """Returns the blocks of heats that have an earlier result to learn from."""
        return [block for block in blocks if np.isfinite(self.targets(block[0])).any()]

    @cached_property
    def first_results(self) -> pd.DataFrame:
        """Returns `known_at` and `p_ppm` of each heat's first lab version, on the heats' positions."""
        versions = pd.DataFrame({"known_at": self._lab_known_at, "p_ppm": self._lab_p_ppm}).set_axis(self._lab_heat)
        return versions[~versions.index.duplicated()].reindex(range(len(self)))

    @cached_property
    def clocks(self) -> Floats:
        """Returns three measures of how far the run has gone at each heat: heats on record, heat numbers, and hours.

        Heat numbers reveal the heats that the record lacks. Where they do not count up, the clock just ticks evenly.
        """
        number = (
            self.inputs["heat_id"].map(heat_number).astype(str).str.extract(r"([0-9]{1,6})[^0-9]*$")[0].astype(float)
        )
        steps = number.diff().abs().clip(1, MAX_NUMBER_STEP).fillna(1)
        hours = (self.tapped_at - pd.Timestamp(0, tz="UTC")).total_seconds() / 3600
        return np.column_stack([np.arange(len(self)), steps.cumsum(), hours])

    def clocks_ahead(self, heats: int) -> Floats:
        """Returns the clocks expected so many heats after the last, at the recent pace."""
        steps = np.diff(self.clocks[-RECENT_RESULTS:], axis=0)
        return np.asarray(self.clocks[-1:].sum(axis=0) + heats * (np.median(steps, axis=0) if len(steps) else 1))

    @cached_property
    def campaign_start(self) -> Positions:
        """Returns for each heat the first one since the latest dated event or reline."""
        starts = np.zeros(len(self) + 1, bool)
        for event in self.unit.events:
            starts[self.tapped_at.searchsorted(event.at)] = True
        since_event = np.maximum.accumulate(np.where(starts[:-1], np.arange(len(self)), 0))
        return np.maximum(since_event, lining_starts(self.heats))

    def recent(self, rows: Positions, lead: timedelta = timedelta()) -> Recent:
        """Returns what the lab had reported `lead` before the tap of each ascending row, never the heat's own."""
        taps = self.tapped_at[rows]
        first = np.maximum(self.tapped_at.searchsorted(taps - RECENT_PERIOD), self.campaign_start[rows])
        return self._recent(first, rows, self._lab_known_at.searchsorted(taps - lead, side="right"))

    def latest(self) -> Recent:
        """Returns one row: all that the lab has reported, for a heat still to be made."""
        first = 0
        if len(self) and all(event.at <= self.tapped_at[-1] for event in self.unit.events):
            first = max(int(self.tapped_at.searchsorted(self.tapped_at[-1] - RECENT_PERIOD)), self.campaign_start[-1])
        elif len(self):
            first = len(self)
        return self._recent(np.array([first]), np.array([len(self)]), np.array([len(self._lab_heat)]))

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


def category_keys(records: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """Returns the grade and the other categories of heats or plans as models hold them: alike in any spelling."""
    names, blank = ["grade", *unit.categories], [""] * len(records)
    keys = [[folded(text) if isinstance(text, str) else "" for text in records.get(name, blank)] for name in names]
    return pd.DataFrame(np.array(keys, object).T, records.index, list(map(feature_name, names)), dtype=object)
