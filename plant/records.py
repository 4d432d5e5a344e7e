"""A unit's data as it passes between the readers, the database and the models. All times are UTC."""

from dataclasses import dataclass, field
from datetime import datetime

import pandas as pd

type Readings = pd.DataFrame
"""A furnace's readings at any cadence: a sorted, unique index named `time`, and a float column a signal."""


@dataclass(frozen=True)
class Heats:
    """A converter's history. P is kept apart from the inputs, because it is known later and can be corrected."""

    inputs: pd.DataFrame
    """A row a heat, in tap order, on a RangeIndex: `heat_id`, `tapped_at`, `grade` ("" if none), float signals."""
    labs: pd.DataFrame
    """A row a version of a lab result, in order of `known_at`: `heat_id`, `known_at`, `p_ppm`."""
    categories: pd.DataFrame = field(default_factory=pd.DataFrame)
    """By `heat_id`, a text column for each category recorded, such as `crew` ("" if none)."""

    def known_before(self, moment: datetime) -> Heats:
        """Returns the heats and results that were known before the moment."""
        inputs, labs = self.inputs[self.inputs["tapped_at"] < moment], self.labs[self.labs["known_at"] < moment]
        return Heats(inputs, labs, self.categories)

    def latest_p_ppm(self) -> pd.Series[float]:
        """Returns each heat's P, aligned with `inputs`. It is NaN while the lab result is pending."""
        latest = self.labs.drop_duplicates("heat_id", keep="last").set_index("heat_id")["p_ppm"]
        return pd.Series(latest.reindex(self.inputs["heat_id"]).to_numpy(float), self.inputs.index, name="p_ppm")


@dataclass(frozen=True)
class Remark:
    """Something that a reader set aside or wants the user to know."""

    source: str
    """The file or table."""
    reason: str
    signal: str = ""
    count: int = 1
    rows: tuple[int, ...] = ()
    """The first few rows concerned, numbered as the user's spreadsheet or editor numbers them."""
    rows_set_aside: bool = False
    """Whether whole rows were left out, and not single values."""
    column_set_aside: bool = False
    """Whether a pull went on without a whole column or table, which lasts until someone mends it."""


@dataclass(frozen=True)
class Batch:
    """Checked rows in stored units, from exports or source tables. NaN, NaT and "" mean "not given"."""

    rows: pd.DataFrame
    """Furnace: `Readings`. Converter: `heat_id` as the plant writes it, `tapped_at`, `lab_at`, `p_pct`, and a column
    for each signal, the grade and each category that was given. A row without `tapped_at` is a lab result or an
    addition, which the store joins to its heat. These columns are optional:

    - `DATED`: any other time that tells which year's heat such a row belongs to;
    - `P_ABOVE`: whether `p_pct` is only a lower bound, as from ">0.05";
    - `FILE_ORDINAL`: the place of the row's file in the import. A later file corrects an earlier one;
    - `HEAT_KEY`: the key of the row's heat, or else `DOUBT`, why it has none. The store adds these two.
    """
    remarks: list[Remark] = field(default_factory=list)
    whole_until: datetime | None = None
    """The end of a furnace's last hour, where the source knows that hour to be over."""


def times_of(rows: pd.DataFrame) -> pd.DatetimeIndex:
    """Returns the times of the readings or taps among a batch's rows."""
    return pd.DatetimeIndex(rows.index if isinstance(rows.index, pd.DatetimeIndex) else rows["tapped_at"]).dropna()
