"""Reads a unit's CSV, TSV and Excel exports."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from plant import clock
from plant.config import Converter, Furnace, Unit
from plant.errors import InputError
from plant.identity import P_ABOVE
from plant.loading import suggestion
from plant.records import Batch, Remark
from plant.sources.cells import Grid, quoted
from plant.sources.checking import GridReader, NoKnownTags, Part
from plant.sources.delimited import open_delimited
from plant.sources.diagnosis import is_readable, missing_columns, refusal
from plant.sources.heats import heats_batch, merge_heats, read_heats, read_labels, with_signals
from plant.sources.keys import read_texts
from plant.sources.layout import LAB_SIGNALS, Layout, find_layout, source_names
from plant.sources.limits import MAX_PLAN_CELLS, MAX_SHEET_CELLS
from plant.sources.options import ReadOptions
from plant.sources.readings import merge_readings, read_readings
from plant.sources.workbooks import open_workbook

type Sheets = list[tuple[Grid, Layout]]


def read_exports(
    paths: Sequence[Path],
    unit: Furnace | Converter,
    options: ReadOptions,
    *,
    heats_stored: bool = False,
    now: datetime | None = None,
) -> Batch:
    """Returns the checked rows of these files. Where they overlap, the later one's values count.

    Without tap times a file can only be lab results, unless there are `heats_stored` for it to add to.
    """
    parts: list[Part] = []
    untapped: Sheets = []
    for path in paths:
        sheets = _sheets(path, unit, options)
        parts.append(read_file(path.name, sheets, unit, options, now or clock.now()))
        untapped += (
            [(grid, layout) for grid, layout in sheets if is_readable(layout, unit) and "tapped_at" not in layout.keys]
            if isinstance(unit, Converter)
            else []
        )
    if isinstance(unit, Furnace):
        merged = merge_readings(parts, unit, later_wins=True)
        return Batch(merged.rows.filter(list(unit.measured)), merged.remarks)
    batch = heats_batch(parts, unit)
    for grid, layout in () if batch.rows["tapped_at"].notna().any() else untapped:
        if layout.signals.keys() - LAB_SIGNALS and not heats_stored:
            raise refusal(grid, layout, unit, [])
        batch.remarks.append(Remark(grid.source, "no tap times, so its rows count only for heats that have one"))
    return batch


def read_plans(path: Path, unit: Furnace | Converter, options: ReadOptions) -> pd.DataFrame:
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
    columns = reader.body.columns
    reader.keys.kept &= np.any([cells.filled() for cells in columns.values()], axis=0)
    texts = pd.DataFrame(index=reader.body.rows)
    if isinstance(unit, Converter):
        numbers = {"heat_id": read_texts(columns[layout.keys["heat_id"]])} if "heat_id" in layout.keys else {}
        labels = texts.assign(**{"grade": None, **read_labels(reader, unit)}).astype("str").fillna("")
        texts = labels.assign(**numbers)
    plans = with_signals(texts[reader.keys.kept], reader, reader.series())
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
    raise InputError(f"{path.name} has no visible sheet. Name a hidden one with --sheet.")


def _sheets(path: Path, unit: Unit, options: ReadOptions) -> Sheets:
    return [(grid, find_layout(grid, unit)) for grid in open_grids(path, options)]


def read_file(name: str, sheets: Sheets, unit: Furnace | Converter, options: ReadOptions, now: datetime) -> Part:
    """Returns the rows of every sheet that has the unit's data: there may be one a month, or one for the lab."""
    parts, unread, errors = [], [], []
    for grid, layout in sheets:
        try:
            if is_readable(layout, unit):
                reader = GridReader(grid, layout, unit, options, now)
                parts.append(read_readings(reader) if isinstance(unit, Furnace) else read_heats(reader, unit))
                continue
        except NoKnownTags as error:
            errors.append(error)
        unread += [grid.source.removeprefix(f"{name}, ")] if layout.header.names else []
    if not parts:
        grid, layout = max(sheets, key=lambda found: (len(found[1].positions), len(found[1].header.names)))
        raise errors[0] if errors else refusal(grid, layout, unit, [*layout.problems, *missing_columns(layout, unit)])
    merged = merge_readings(parts, unit, later_wins=False) if isinstance(unit, Furnace) else merge_heats(parts, unit)
    if not len(merged.rows):
        reasons = "".join(f" Row {each.rows[0]}: {each.reason}." for each in merged.remarks if each.rows_set_aside)
        raise InputError(f"{name} has no rows to import below its header.{reasons}")
    reason = f"is not read: it lacks {unit.key_columns[0]} or any signal that {unit.name} knows or lists"
    merged.remarks.extend(Remark(name, f"{sheet} {reason}") for sheet in unread)
    return merged
