"""Rows that speak of the same time or heat become one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plant.config import Furnace, Unit
from plant.errors import InputError
from plant.records import Batch, Remark
from plant.sources.cells import Integers, Mask, Notes, quoted


@dataclass(frozen=True)
class Part:
    """What one file, sheet or table gave: a row a distinct time or heat, which is the index."""

    source: str
    rows: pd.DataFrame
    remarks: list[Remark]


def name_rows(index: "pd.Index[Any]", timezone: str) -> str:
    """The first few times or heats, for a message."""
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_convert(timezone)
    return quoted(index[:3].tolist(), 3) + (f" and {len(index) - 3:,} more" if len(index) > 3 else "")


def collapse(values: NDArray[Any], places: Integers, size: int) -> tuple[NDArray[Any], Mask]:
    """One value a place, and which cells disagree with another of their place. Such a place gets no value."""
    if len(values) == size and (places[1:] > places[:-1]).all():
        return values, np.zeros(size, bool)
    nothing = {"f": np.nan, "M": np.datetime64("NaT", "us"), "O": None}[values.dtype.kind]
    given = ~pd.isna(values)
    merged = np.full(size, nothing, values.dtype)
    merged[places[given]] = values[given]
    disputed = np.zeros(size, bool)
    disputed[places[given & (merged[places] != values)]] = True
    merged[disputed] = nothing
    return merged, disputed[places] & given


def merge_parts(parts: Sequence[Part], unit: Unit, *, later_wins: bool) -> Part:
    """A later file corrects an earlier one. The sheets of one workbook have no such order, and must agree."""
    if len(parts) == 1:
        return parts[0]
    index = parts[0].rows.index.append([part.rows.index for part in parts[1:]]).unique().sort_values()
    columns: dict[str, pd.Series[Any]] = {}
    remarks = []
    for part in parts:
        notes = Notes(part.source, list(part.remarks))
        places = index.get_indexer(part.rows.index)
        for name in part.rows.columns:
            if name not in columns:
                columns[name] = part.rows[name].reindex(index)
                continue
            given = part.rows[name].notna().to_numpy()
            earlier, later = columns[name].take(places[given]), part.rows[name][given]
            if len(differing := later.index[earlier.notna() & (earlier != later)]):
                where = name_rows(differing, unit.timezone)
                if not later_wins:
                    raise InputError(
                        f"{part.source} and an earlier sheet give conflicting values of {name} for {where}. "
                        "Choose one with --sheet."
                    )
                notes.say(f"conflicts with an earlier file for {where}; this one's value is kept", name, len(differing))
            column = columns[name]
            column.iloc[places[given]] = later.array
        remarks += notes.remarks
    return Part(parts[0].source, pd.DataFrame(columns, index, copy=False), remarks)


def to_batch(part: Part, unit: Unit) -> Batch:
    signals = [name for name in unit.measured if name in part.rows]
    if isinstance(unit, Furnace):
        return Batch(part.rows[signals], part.remarks)
    heats = part.rows.reindex(columns=list(dict.fromkeys(["tapped_at", "grade", "lab_at", "p_pct", *signals])))
    for key in ("tapped_at", "lab_at"):
        heats[key] = pd.to_datetime(heats[key], utc=True).dt.as_unit("us")
    heats["grade"] = heats["grade"].astype("str").fillna("")
    return Batch(heats.reset_index().sort_values(["tapped_at", "heat_id"], ignore_index=True), part.remarks)
