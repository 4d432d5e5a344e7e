"""What was wrong with a unit's data: gaps, faulty sensors, refused values, blocked promotions and exclusions."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db import report_queries
from models.common.quality import sensor_faults
from reports.document import Block, Column, Concern, Item, Row, Table, Text
from reports.log import DataProblem, Log
from templates.wording import Clock, clipped, counted, in_sentence, listed, sentence

NIGHTLY_SENSOR_CHECK = "sensor check"
TRAINING_CHECK = "training check"


def find_problems(connection: Connection, log: Log, as_of: datetime, clock: Clock) -> list[DataProblem]:
    """The gravest first."""
    problems = [*log.gaps(clock), *_sensors(log, clock), *_recorded(connection, log, as_of), *_exclusions(log, clock)]
    return sorted(problems, key=lambda problem: problem.concern)


def problem_items(problems: list[DataProblem]) -> list[Item]:
    """For page one: a line for what blocks a new model, and one for all faulty sensors."""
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
    if not problems:
        return Text("No data problem was found.")
    columns = [Column("Concerns", width_mm=42), Column("Problem", width_mm=58), Column("Detail")]
    rows = [
        Row([problem.subject, clipped(problem.what, 110), clipped(problem.detail, 160)], problem.concern < Concern.NONE)
        for problem in problems
    ]
    return Table(f"{counted(len(problems), 'data problem')}", columns, rows, most_rows=most_rows)


def _label(log: Log, signal: str) -> str:
    return clipped(log.unit.measured[signal].label if signal in log.unit.measured else signal, 30) or "All signals"


def _sensors(log: Log, clock: Clock) -> list[DataProblem]:
    """Checked afresh, since the nightly check may be most of a day old."""
    values = log.signals.reindex(columns=_expected(log, log.signals))
    faults = sensor_faults(values, log.start)
    problems = []
    for fault in faults.to_dict("records"):
        signal = log.unit.measured.get(fault["signal"])
        # A control that stands still at a round number is more often a set-point than a dead instrument.
        first = values[fault["signal"]][values.index >= fault["since"]].iloc[0]
        held = fault["problem"] == "frozen" and signal is not None and signal.control and first == float(f"{first:.3g}")
        problems.append(
            DataProblem(
                _label(log, fault["signal"]),
                "frozen, or held on purpose" if held else fault["problem"],
                f"{sentence(fault['detail'])} From {clock.day_time(fault['since'])}.",
                Concern.NONE if held or fault["problem"] == "new" else Concern.WATCH,
                clock.day_time(fault["since"]),
            )
        )
    return problems


def _expected(log: Log, values: pd.DataFrame) -> list[str]:
    """A signal with no value at all is a fault only if the plant file names it."""
    named = [name for name in log.unit.signals if name in log.unit.measured and name != "p_pct"]
    return list(dict.fromkeys([*values.columns[values.notna().any()], *named]))


def _recorded(connection: Connection, log: Log, as_of: datetime) -> list[DataProblem]:
    stored = report_queries.data_problems(connection, log.unit.name, log.start, as_of)
    problems = []
    for row in stored[stored["source"] != NIGHTLY_SENSOR_CHECK].to_dict("records"):
        if row["source"] == TRAINING_CHECK:
            detail = f"Kept out of training. {sentence(row['detail'])}"
            problems.append(DataProblem(_label(log, row["signal"]), row["problem"], detail, Concern.ACT))
        else:
            where = f"{row['count']:,} times in" if row["count"] > 1 else "In"
            detail = f"{where} {clipped(row['source'], 40)}. {sentence(row['detail'])}"
            problems.append(DataProblem(_label(log, row["signal"]), row["problem"], detail))
    return problems


def _exclusions(log: Log, clock: Clock) -> list[DataProblem]:
    return [
        DataProblem(
            "Training",
            "period excluded, but still scored",
            f"{clock.day_time(exclusion.start)} to {clock.day_time(exclusion.end)}: {exclusion.reason}",
        )
        for exclusion in log.unit.exclusions
        if exclusion.start < log.end and exclusion.end > log.start
    ]
