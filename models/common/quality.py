"""Sensors that froze, went blank or appeared, in furnace hours or converter heats."""

from datetime import datetime

import numpy as np
import pandas as pd

FAULT_COLUMNS = ["signal", "problem", "count", "since", "detail"]
SHORTEST_FAULT = 6
HABIT_ROWS = 336
MIN_HABIT_ROWS = 24
SET_POINT_REPEATS = 0.35
"""A signal that repeats its last value more often than this is a set-point, or normally zero."""
BY_CHANCE = 1e-6


def frozen_rows(values: "pd.Series[float]") -> "pd.Series[float]":
    """How long each reading has been stuck, in rows, or 0. Judged from earlier rows only; blanks are skipped."""
    given = values.dropna()
    repeats = given.diff() == 0
    position = np.arange(len(given))
    run_start = np.maximum.accumulate(np.where(repeats, 0, position))
    length = position - run_start + 1
    habit = repeats.rolling(HABIT_ROWS, min_periods=MIN_HABIT_ROWS).mean().to_numpy()[run_start]
    stuck = (length >= SHORTEST_FAULT) & (habit < SET_POINT_REPEATS) & (habit ** (length - 1) < BY_CHANCE)
    return pd.Series(np.where(stuck, length, 0.0), given.index).reindex(values.index, fill_value=0.0)


def sensor_faults(frame: pd.DataFrame, since: datetime) -> pd.DataFrame:
    """A row for each signal and problem seen from `since` on, in FAULT_COLUMNS.

    `frame` is indexed by time, and its rows before `since` show each signal's habits. Of furnace hours, only
    running ones count. `problem` is "frozen", "frozen then blank", "blank" or "new"; `count` is the rows affected,
    and `since` the time of the first.
    """
    if "state" in frame and not pd.api.types.is_numeric_dtype(frame["state"]):
        frame = frame[frame["state"] == "running"].drop(columns=["band_low", "band_high"], errors="ignore")
    times = pd.DatetimeIndex(frame.index)
    first_recent = int((times < pd.Timestamp(since)).sum())
    signals = frame.select_dtypes("number").reset_index(drop=True)
    faults = [
        (signal, problem, count, times[start], detail)
        for signal in (signals if first_recent < len(times) else [])
        for problem, count, start, detail in _faults(signals[signal], first_recent)
    ]
    table = pd.DataFrame(faults, columns=FAULT_COLUMNS)
    return table.assign(count=table["count"].astype(int), since=pd.to_datetime(table["since"], utc=True))


def _faults(values: "pd.Series[float]", first_recent: int) -> list[tuple[str, int, int, str]]:
    """Problem, rows affected, position of the first, detail."""
    given = np.flatnonzero(values.notna())
    if not len(given):
        return [("blank", len(values), 0, "has no readings at all")]
    faults = []
    if given[0] >= max(first_recent, MIN_HABIT_ROWS) and first_recent > 0:
        faults.append(("new", len(given), int(given[0]), "has its first readings"))

    # A signal that is given only now and then, such as a lab analysis, is not dead between its readings.
    blanks = len(values) - 1 - int(given[-1])
    usual_spacing = np.quantile(np.diff(given), 0.99) if len(given) > 1 else 1
    dead = blanks >= max(SHORTEST_FAULT, 3 * usual_spacing)

    stuck = frozen_rows(values).to_numpy()[given].astype(int)
    run_ends = np.flatnonzero(stuck > np.append(stuck[1:], 0))
    stuck_at_last = bool(stuck[-1]) and dead
    if stuck_at_last:
        detail = f"stuck at {values[given[-1]]:g} for {stuck[-1]} readings, then blank for {blanks}"
        faults.append(("frozen then blank", int(stuck[-1]) + blanks, int(given[-stuck[-1]]), detail))
        run_ends = run_ends[:-1]
    elif dead:
        faults.append(("blank", blanks, int(given[-1]) + 1, f"blank for the last {blanks} readings"))

    run_ends = run_ends[(given[run_ends] >= first_recent) | (run_ends == len(given) - 1)]
    if len(run_ends):
        longest = run_ends[stuck[run_ends].argmax()]
        start = given[run_ends[0] - stuck[run_ends[0]] + 1]
        detail = f"stuck at {values[given[longest]]:g} for {stuck[longest]} readings"
        faults.append(("frozen", int(stuck[run_ends].sum()), int(start), detail))
    return faults
