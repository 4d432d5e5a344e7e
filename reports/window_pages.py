"""The monthly report's pages of operating windows: the windows, their pictures, and what else was tested."""

from dataclasses import replace

import pandas as pd

from models.advice.windows.facts import ControlTest, GradeReach, RegimeRecord, Result, WindowBin
from reports.charts.canvas import FULL_MM
from reports.charts.windows import window_picture
from reports.document import Beside, Block, Column, Record, Row, Table, Text
from reports.log import Log
from reports.monthly.known_model import KnownModel
from reports.windows import share_inside, silicon_class, standing, window_range, with_checks
from templates.sentences import say
from templates.wording import clipped, counted, fixed

MOST_ACROSS = 5


def window_pages(model: KnownModel, month: Log, before: Log) -> list[Block]:
    """Returns the windows with their pictures, why a regime has none, and where the tightest grades can be made."""
    windows, tests = model.windows, model.finding(ControlTest)
    records = {record["regime"]: record for record in model.finding(RegimeRecord).to_dict("records")}
    blocks = [] if windows.empty else [_table(model, month, before, list(records.values())), *_pictures(model, month)]
    sentences = [
        say("windows.none_for", regime=regime, record=records.get(regime), results=list(own["result"]))
        for regime, own in tests.groupby("regime")
        if regime not in set(windows["regime"])
    ]
    if windows.empty and tests.empty:
        sentences.append(say("windows.none_for", regime="all", record=None, results=[]))
    if advised := list(tests["signal"][tests["result"] == Result.IN_CHARGE_TABLE].unique()):
        sentences.append(say("windows.in_charge_table", labels=[model.signal(name).label for name in advised]))
    blocks += [Text(" ".join(sentences))] if sentences else []
    if windows.empty and set(tests["result"]) & {Result.NO_EVIDENCE, Result.NOT_NEEDED} == {Result.NO_EVIDENCE}:
        blocks.append(_tested(model, tests[tests["result"] != Result.IN_CHARGE_TABLE], month.row_noun))
    return blocks + _reach(model.finding(GradeReach))


def _table(model: KnownModel, month: Log, before: Log, records: list[Record]) -> Table:
    windows, rows = model.windows, []
    checked = [with_checks(windows, log.adherence(windows)) for log in (month, before)]
    for (window, checks), (_, last_month) in zip(*checked, strict=True):
        now, earlier = share_inside(checks), share_inside(last_month)
        effect, low, high = (fixed(window[name], 1, signed=True) for name in ("effect", "effect_low", "effect_high"))
        name = _title(window) + standing(window, windows)
        span = say("windows.span", low=window["low"], high=window["high"])
        cells = [
            name,
            f"{span} {clipped(window['signal_unit'] or '', 12)}",
            f"{effect} ({low} to {high})",
            fixed(window["avoidable_misses"], 1),
        ]
        cells += [f"{window['support']:,}", f"{now}, {earlier}", fixed(float(window["trial_rows"] or "nan"))]
        rows.append(Row([*cells, clipped(window["cost"], 44)], window["is_advice"] and not windows["is_advice"].all()))
    noun = month.row_noun.split()[-1]
    columns = [
        Column("Control", width_mm=36),
        Column("Window", True, 28),
        Column("Effect (90% interval)", True, 32),
        Column("Misses saved in 100", True, 12),
        Column(f"Seen, {noun}s", True, 11),
        Column("Inside, and last month", True, 18),
        Column(f"Trial, {noun}s", True, 11),
        Column("Cost not modelled"),
    ]
    note = say("windows.table_note", windows=windows.to_dict("records"), records=records)
    return Table(f"{counted(len(rows), 'window')}, the most urgent first", columns, rows, note, 15)


def _title(window: Record) -> str:
    title = ("" if window["regime"] == "all" else f"{window['regime']}: ") + clipped(window["label"], 24)
    unbroken = silicon_class(window).replace("–", "\N{NON-BREAKING HYPHEN}")
    return f"{title}, Si\N{NO-BREAK SPACE}{unbroken}%" if silicon_class(window) else title


def _pictures(model: KnownModel, month: Log) -> list[Block]:
    """The windows of an earlier version have no pictures."""
    bins = dict(list(model.finding(WindowBin).groupby("priority")))
    drawn = [window for window in model.windows.to_dict("records") if window["priority"] in bins]
    lines = -(-len(drawn) // MOST_ACROSS)
    across = max(-(-len(drawn) // max(lines, 1)), 3)
    charts = [
        window_picture(each, bins[each["priority"]], _title(each), each["effect_unit"].split()[0], FULL_MM / across - 2)
        for each in drawn
    ]
    blocks = [Beside(charts[first : first + across]) for first in range(0, len(charts), across)]
    caption = say("windows.picture_caption", noun=month.row_noun)
    return [*blocks[:-1], *(replace(last, caption=caption) for last in blocks[-1:])]


def _tested(model: KnownModel, tests: pd.DataFrame, noun: str) -> Table:
    rows = []
    for test in tests.sort_values("detectable").to_dict("records"):
        signal = model.signal(test["signal"])
        name = _title({"regime": test["regime"], "label": signal.label, "si_high_pct": 0})
        rows.append(
            Row([name, window_range({**test, "signal_unit": signal.unit}), say("windows.detectable", test=test)])
        )
    columns = [
        Column("Control", width_mm=55),
        Column("Its practice", True, 45),
        Column("Smallest effect that would show"),
    ]
    title = say("windows.tested_title", rows=int(tests.groupby("regime")["rows"].max().sum()), noun=noun)
    return Table(title, columns, rows, say("windows.tested_note", outcome=tests["outcome"].iloc[0]), 10)


def _reach(cells: pd.DataFrame) -> list[Block]:
    if cells.empty:
        return []

    def named(label: str, low: float, high: float) -> str:
        return label.format(say("windows.span", low=low, high=high)) if high > 0 else "All heats"

    grid: dict[str, dict[str, str]] = {}
    for cell in (records := cells.to_dict("records")):
        row = grid.setdefault(named("Hot-metal P {}%", cell["hot_metal_p_low"], cell["hot_metal_p_high"]), {})
        row[named("Lining age {}", cell["age_low"], cell["age_high"])] = say("windows.reach_cell", cell=cell)
    corner = next((cell for cell in reversed(records) if cell["within_reach"]), None)
    title = say("windows.reach_title", cell=records[0], corner=corner, everywhere=cells["within_reach"].all())
    columns = [Column("", width_mm=48), *(Column(name, True) for name in next(iter(grid.values())))]
    rows = [Row([name, *row.values()]) for name, row in grid.items()]
    return [Table(title, columns, rows, say("windows.reach_note", cell=records[0]))]
