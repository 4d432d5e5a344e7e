"""What was wrong with a unit's data: gaps, faulty sensors, suspect and refused values, blocks and exclusions."""

from collections.abc import Iterator
from datetime import datetime
from math import inf

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db import report_queries
from db.imports import list_imports
from db.observations import SENSOR_CHECK, TRAINING_CHECK
from db.quarantine import quarantines
from models.common.contracts import Mask
from models.common.quality import odd_values, sensor_faults
from plant.identity import heat_number
from reports.document import Block, Concern, Item, Row, Table, Text
from reports.log import DataProblem, Log
from templates.sentences import say
from templates.wording import clipped, counted, in_sentence, listed, plain, sentence

USUALLY_GIVEN = 0.8
"""A blank is a problem only in a signal that has a value in more than this share of the rows."""


def find_problems(connection: Connection, log: Log, as_of: datetime) -> list[DataProblem]:
    """Returns the problems of the log's period, the gravest first."""
    problems = [*log.gaps(), *_in_values(log), *_recorded(connection, log, as_of)]
    return sorted(problems, key=lambda problem: problem.concern)


def problem_items(problems: list[DataProblem]) -> list[Item]:
    """Returns for page one a line for what blocks a new model, and one for all faulty sensors."""
    items = [
        Item(Concern.ACT, f"{problem.subject}: {problem.what}. {problem.detail}")
        for problem in problems
        if problem.concern is Concern.ACT
    ]
    faulty = [
        f"{in_sentence(problem.subject)} ({problem.what} from {problem.since})"
        for problem in problems
        if problem.concern is Concern.WATCH
    ]
    return items[:1] + ([Item(Concern.WATCH, f"Check the instruments: {listed(faulty, 3)}.")] if faulty else [])


def problem_block(problems: list[DataProblem], most_rows: int) -> Block:
    """Returns the table of problems, or a line that says there is none."""
    if not problems:
        return Text("No data problem was found.")
    rows = [
        Row(
            {"Concerns": each.subject, "Problem": clipped(each.what, 110), "Detail": clipped(each.detail, 160)},
            each.concern < Concern.NONE,
        )
        for each in problems
    ]
    return Table(counted(len(problems), "data problem"), rows, most_rows=most_rows)


def _label(log: Log, signal: str) -> str:
    signal = "p_pct" if signal == "p_ppm" else signal
    return clipped(log.unit.measured[signal].label if signal in log.unit.measured else signal, 30) or "All signals"


def _in_values(log: Log) -> Iterator[DataProblem]:
    """Checked afresh, since the nightly check may be most of a day old, or the period older than any import."""
    rows, suspects = log.signals, log.suspects().set_axis(log.signals.index)
    if "state" in rows and not pd.api.types.is_numeric_dtype(rows["state"]):
        rows, suspects = rows[rows["state"] == "running"], suspects[rows["state"] == "running"]
    # A signal with no value at all is a fault only if the plant file names it.
    expected = {*log.unit.signals, *rows.columns[rows.notna().any()]} - {"p_pct"}
    values = rows.reindex(columns=[name for name in log.unit.measured if name in expected])
    faults = sensor_faults(values, log.start, {name for name, each in log.unit.measured.items() if each.control})
    for fault in faults:
        since = log.clock.day_time(fault.since)
        detail = f"{sentence(say('data.sensor_fault', fault=fault))} From {since}."
        concern = Concern.NONE if fault.kind == "new" else Concern.WATCH
        yield DataProblem(_label(log, fault.signal), fault.kind, detail, concern, since)

    in_period = rows.index.to_series().between(log.start, log.end, inclusive=log.closed).to_numpy()
    yield from _suspect_values(log, values, suspects, rows.get("heat_id"), in_period)
    judged = values.columns[(values.notna().mean() > USUALLY_GIVEN)].difference([fault.signal for fault in faults])
    blanks = values.loc[in_period, judged].isna().sum().sort_values(ascending=False, kind="stable")
    if blanks.any():
        named = [f"{in_sentence(_label(log, str(name)))} ({count:,})" for name, count in blanks.items() if count]
        what = say("data.blank_values", count=blanks.sum())
        yield DataProblem("Single values", what, sentence(listed(named, 5)))


def _suspect_values(
    log: Log, values: pd.DataFrame, suspects: pd.DataFrame, heat_ids: pd.Series[str] | None, in_period: Mask
) -> Iterator[DataProblem]:
    """A line for each signal with values that the model blanks, or that are at odds with all the others."""
    for name in dict.fromkeys([*values.columns, *suspects.columns]):
        signal = log.unit.measured.get(name)
        blanked = suspects.reindex(columns=[name])[name]
        column = values.get(name, blanked)
        # A lining's age starts again from nothing. The furnace's model has a rule of its own for odd values.
        signed = bool(signal and -inf < signal.possible[0] < 0)
        odd = {} if heat_ids is None or name == "age" else odd_values(column, signed=signed)
        kinds = [kind for kind, rows in odd.items() if rows[in_period].any()]
        positions = np.flatnonzero(in_period & np.any([blanked.notna(), *odd.values()], axis=0))
        if not len(positions):
            continue
        usual = column.median()
        worst = sorted(positions, key=lambda position: -abs(column.iloc[position] - usual))[:3]
        examples = [
            (plain(column.iloc[at], 3), log.clock.day_time(column.index[at]))
            if heat_ids is None
            else (plain(column.iloc[at], 5), clipped(heat_number(heat_ids.iloc[at]), 18))
            for at in worst
        ]
        detail = say(
            "data.suspect_examples",
            examples=examples,
            of_heats=heat_ids is not None,
            unit=clipped(signal.unit, 12) if signal else "",
            usual=usual,
            used=int(blanked.iloc[positions].isna().sum()),
            count=len(positions),
        )
        yield DataProblem(_label(log, name), say("data.suspect_values", count=len(positions), kinds=kinds), detail)


def _recorded(connection: Connection, log: Log, as_of: datetime) -> Iterator[DataProblem]:
    standing = [record for record in list_imports(connection, log.unit) if record.imported_at <= as_of]
    if files := [name for record in standing if record.is_misread(log.unit) for name in record.files]:
        detail = f"Import again: {listed((clipped(name, 30) for name in files), 3)}."
        yield DataProblem("Imported files", "read before an edit of the plant file", detail, Concern.ACT)
    hidden = {stretch.signal for stretch in quarantines(connection, log.unit, as_of)}
    for row in report_queries.data_problems(connection, log.unit.name, log.start, as_of).to_dict("records"):
        label, detail = _label(log, row["signal"]), sentence(row["detail"])
        if row["source"] == TRAINING_CHECK and row["signal"] in hidden:
            yield DataProblem(label, row["problem"], f"Kept out of training. {detail}", Concern.ACT)
        elif row["source"] not in (TRAINING_CHECK, SENSOR_CHECK):
            where = f"{row['count']:,} times in" if row["count"] > 1 else "In"
            yield DataProblem(label, row["problem"], f"{where} {clipped(row['source'], 40)}. {detail}")
    for each in log.unit.exclusions:
        if each.start < log.end and each.end > log.start:
            detail = f"{log.clock.day_time(each.start)} to {log.clock.day_time(each.end)}: {each.reason}"
            yield DataProblem("Training", "period excluded, but still scored", detail)
