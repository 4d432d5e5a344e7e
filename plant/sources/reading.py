"""Reads a unit's CSV, TSV and Excel exports."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from plant import clock
from plant.catalogue import LAB_SIGNALS
from plant.config import Unit
from plant.errors import InputError
from plant.identity import P_ABOVE
from plant.loading import suggestion
from plant.records import Batch, Remark, times_of
from plant.sources.cells import Grid, quoted
from plant.sources.checking import GridReader, NoKnownTags, Part
from plant.sources.delimited import open_delimited
from plant.sources.diagnosis import is_readable, refusal, unreadable
from plant.sources.kinds import source_kind
from plant.sources.layout import Layout, find_layout, source_names
from plant.sources.limits import MAX_PLAN_CELLS, MAX_SHEET_CELLS
from plant.sources.options import ReadOptions
lazy from plant.sources.workbooks import open_workbook

type Sheets = list[tuple[Grid, Layout]]


def read_exports(
    paths: Sequence[Path], unit: Unit, options: ReadOptions, *, heats_stored: bool = False, now: datetime | None = None
) -> Batch:
    """Returns the checked rows of these files. Where they overlap, the later one's values count.

    Without tap times a file can only be lab results, unless there are `heats_stored` for it to add to.
    """
    parts, untapped = [], []
    for path in paths:
        sheets = [(grid, find_layout(grid, unit)) for grid in open_grids(path, options)]
        parts.append(read_file(path.name, sheets, unit, options, now or clock.now()))
        untapped += [(grid, layout) for grid, layout in sheets if not layout.keys.keys() & {"time", "tapped_at"}]
    batch = source_kind(unit).batch(parts, unit)
    for grid, layout in [each for each in untapped if is_readable(each[1], unit) and times_of(batch.rows).empty]:
        if layout.signals.keys() - LAB_SIGNALS and not heats_stored:
            raise refusal(grid, layout, unit, [])
        batch.remarks.append(Remark(grid.source, "no tap times, so its rows count only for heats that have one"))
    return batch


def read_plans(path: Path, unit: Unit, options: ReadOptions) -> pd.DataFrame:
    """Returns planned heats or settings in the file's order: signals in stored units, and any text columns.

    A value that an import would only blank is refused here, since the answer would be for another plan.
    """
    sheets = [(grid, find_layout(grid, unit)) for grid in open_grids(path, options, MAX_PLAN_CELLS)]
    grid, layout = max(sheets, key=lambda found: len(found[1].signals))
    if not layout.signals:
        raise InputError(f"{grid.source} has no column that {unit.name} knows or lists: {quoted(layout.unread, 8)}.")
    for column in layout.unread:
        if hint := suggestion(column, source_names(unit).values()):
            raise InputError(f"{grid.source}: {unit.name} has no signal {column!r}.{hint} If not, delete the column.")
    layout.quality = {}
    reader = GridReader(grid, layout, unit, options, clock.now())
    reader.keys.kept &= np.any([cells.filled() for cells in reader.body.columns.values()], axis=0)
    plans = reader.by_row(source_kind(unit).read_labels(reader, unit), reader.series())
    if faults := [remark for remark in reader.notes.remarks if remark.rows and remark.signal != "p_pct"]:
        lines = (f"row {fault.rows[0]}: {fault.signal} {fault.reason}" for fault in faults)
        raise InputError("\n  ".join([f"{grid.source} has cells to mend:", *lines]))
    if plans.empty:
        raise InputError(f"{grid.source} has no rows below its header.")
    return plans.drop(columns=P_ABOVE, errors="ignore").reset_index(drop=True)


def open_grids(path: Path, options: ReadOptions, most_cells: int = MAX_SHEET_CELLS) -> list[Grid]:
    """Returns a text file's one grid, or a workbook's sheets."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is a folder; name the files in it." if path.is_dir() else f"There is no file {path}.")
    if suffix in (".xlsb", ".ods", ".zip", ".gz", ".pdf", ".parquet", ".json"):
        raise InputError(f"{path.name} is not CSV, TSV, .xlsx or .xls. Unpack it, or save it as one of those.")
    try:
        if suffix not in (".xlsx", ".xlsm", ".xls"):
            return [open_delimited(path, options.encoding)]
        if sheets := list(open_workbook(path, options.sheet, most_cells)):
            return sheets
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    raise InputError(f"{path.name} has no visible sheet.", "Name a hidden one with --sheet.")


def read_file(name: str, sheets: Sheets, unit: Unit, options: ReadOptions, now: datetime) -> Part:
    """Returns the rows of every sheet that has the unit's data: there may be one a month, or one for the lab."""
    parts, unread, errors = [], [], []
    for grid, layout in sheets:
        try:
            if is_readable(layout, unit):
                parts.append(source_kind(unit).read(GridReader(grid, layout, unit, options, now), unit))
                continue
        except NoKnownTags as error:
            errors.append(error)
        unread += [grid.source.removeprefix(f"{name}, ")] if layout.header.names else []
    if not parts:
        grid, layout = max(sheets, key=lambda found: (len(found[1].positions), len(found[1].header.names)))
        raise errors[0] if errors else unreadable(grid, layout, unit)
    merged = source_kind(unit).merge(parts, unit)
    if not len(merged.rows):
        reasons = "".join(f" Row {each.rows[0]}: {each.reason}." for each in merged.remarks if each.rows_set_aside)
        raise InputError(f"{name} has no rows to import below its header.{reasons}")
    reason = f"is not read: it lacks {unit.key_columns[0]} or any signal that {unit.name} knows or lists"
    merged.remarks.extend(Remark(name, f"{sheet} {reason}") for sheet in unread)
    return merged
