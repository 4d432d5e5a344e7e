"""Reads a unit's CSV, TSV and Excel exports."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from plant.config import Converter, Furnace, Unit
from plant.errors import InputError
from plant.loading import suggestion
from plant.records import Batch, Remark
from plant.sources.cells import Grid, quoted
from plant.sources.checking import GridReader
from plant.sources.delimited import open_delimited
from plant.sources.diagnosis import is_readable, missing_columns, refusal
from plant.sources.layout import LAB_SIGNALS, Layout, find_layout, source_names
from plant.sources.merging import Part, merge_parts, name_rows, to_batch
from plant.sources.options import ReadOptions
from plant.sources.workbooks import open_workbook


def read_exports(
    paths: Sequence[Path], unit: Furnace | Converter, options: ReadOptions, *, heats_stored: bool = False
) -> Batch:
    """Where files overlap, the later one's values are kept.

    Without tap times a file can only be lab results, unless there are `heats_stored` for it to add to.
    """
    parts: list[Part] = []
    untapped: list[tuple[Grid, Layout]] = []
    for path in paths:
        layouts = _layouts(path, unit, options)
        parts.append(_read_file(path, layouts, unit, options))
        if "tapped_at" in unit.key_columns and "tapped_at" not in parts[-1].rows:
            untapped += [(grid, layout) for grid, layout in layouts if is_readable(layout, unit)]
    merged = merge_parts(parts, unit, later_wins=True)
    for grid, layout in () if "tapped_at" in merged.rows else untapped:
        if layout.signals.keys() - LAB_SIGNALS and not heats_stored:
            raise refusal(grid, layout, unit, [])
        merged.remarks.append(Remark(grid.source, "no tap times, so its rows count only for heats that have one"))
    if untapped and "tapped_at" in merged.rows and len(alone := merged.rows.index[merged.rows["tapped_at"].isna()]):
        reason = f"no tap time in these files for heat {name_rows(alone, unit.timezone)}"
        merged.remarks.append(Remark(untapped[0][0].source, reason, count=len(alone)))
    return to_batch(merged, unit)


def read_plans(path: Path, unit: Furnace | Converter, options: ReadOptions) -> pd.DataFrame:
    """Planned heats or settings in the file's order: signals in stored units, `grade`, and `heat_id` if given.

    A value that an import would only blank is refused here, since the answer would be for another plan.
    """
    grid, layout = max(_layouts(path, unit, options), key=lambda found: len(found[1].signals))
    if not layout.signals:
        raise InputError(f"{grid.source} has no column that {unit.name} knows or lists: {quoted(layout.unread, 8)}.")
    for column in layout.unread:
        if hint := suggestion(column, source_names(unit).values()):
            raise InputError(f"{grid.source}: {unit.name} has no signal {column!r}.{hint} If not, delete the column.")
    part = GridReader(grid, layout, unit, options).plans()
    if faults := [remark for remark in part.remarks if remark.rows and remark.signal != "p_pct"]:
        lines = (f"row {fault.rows[0]}: {fault.signal} {fault.reason}" for fault in faults)
        raise InputError("\n  ".join([f"{grid.source} has cells to mend:", *lines]))
    if part.rows.empty:
        raise InputError(f"{grid.source} has no rows below its header.")
    plans = part.rows.reset_index(drop=True)
    return (
        plans.assign(grade=plans["grade"].fillna("") if "grade" in plans else "")
        if "grade" in unit.key_columns
        else plans
    )


def open_grids(path: Path, options: ReadOptions) -> list[Grid]:
    """A text file's one grid, or a workbook's sheets."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is a folder; name the files in it." if path.is_dir() else f"There is no file {path}.")
    if suffix in (".xlsb", ".ods", ".zip", ".gz", ".pdf", ".parquet", ".json"):
        raise InputError(f"{path.name} is not CSV, TSV, .xlsx or .xls. Unpack it, or save it as one of those.")
    try:
        if suffix not in (".xlsx", ".xlsm", ".xls"):
            return [open_delimited(path, options.encoding)]
        if sheets := list(open_workbook(path, options.sheet)):
            return sheets
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    raise InputError(f"{path.name} has no visible sheet. Name a hidden one with --sheet.")


def _layouts(path: Path, unit: Unit, options: ReadOptions) -> list[tuple[Grid, Layout]]:
    return [(grid, find_layout(grid, unit)) for grid in open_grids(path, options)]


def _read_file(path: Path, layouts: list[tuple[Grid, Layout]], unit: Unit, options: ReadOptions) -> Part:
    """Every sheet that has the unit's data: there may be one a month, or one for the heats and one for the lab."""
    parts = [GridReader(grid, layout, unit, options).read() for grid, layout in layouts if is_readable(layout, unit)]
    if not parts:
        grid, layout = max(layouts, key=lambda found: (len(found[1].positions), len(found[1].header.names)))
        raise refusal(grid, layout, unit, [*layout.problems, *missing_columns(layout, unit)])
    merged = merge_parts(parts, unit, later_wins=False)
    if not len(merged.rows):
        reasons = "".join(f" Row {each.rows[0]}: {each.reason}." for each in merged.remarks if each.rows_set_aside)
        raise InputError(f"{path.name} has no rows to import below its header.{reasons}")
    for grid, layout in layouts:
        if layout.header.names and not is_readable(layout, unit):
            sheet = grid.source.removeprefix(f"{path.name}, ")
            reason = (
                f"{sheet} is not read: it lacks {unit.key_columns[0]} or any signal that {unit.name} knows or lists"
            )
            merged.remarks.append(Remark(path.name, reason))
    return merged
