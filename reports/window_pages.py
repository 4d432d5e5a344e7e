"""The monthly report's pages of operating windows: the windows, their pictures, and what else was tested."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil

import pandas as pd

from models.advice.windows.facts import ControlTest, GradeReach, RegimeRecord, Result, WindowBin
from reports.charts.windows import window_picture
from reports.document import Beside, Blocks, Record, Row, Table, Text
from reports.monthly.known_model import KnownModel
from reports.widths import FULL_MM
from reports.windows import share_inside, silicon_class, standing, window_range, with_checks
from templates.sentences import say
from templates.wording import clipped, counted, fixed

MOST_ACROSS = 5


def window_pages(model: KnownModel, checked: pd.DataFrame, last_month: pd.DataFrame, noun: str) -> Blocks:
    """Returns the windows with their pictures, why a regime has none, and where the tightest grades can be made."""
    if model.record is None:
        yield Text("Windows are derived with each model, and there was no model yet.")
        return
    windows, tests = model.windows, model.finding(ControlTest)
    records = {record["regime"]: record for record in model.finding(RegimeRecord).to_dict("records")}
    if len(windows):
        note = say("windows.table_note", windows=windows.to_dict("records"), records=list(records.values()))
        yield _table(windows, checked, last_month, noun.split()[-1], note)
        yield _pictures(model, noun)
    sentences = [
        say("windows.none_for", regime=regime, record=records.get(regime), results=list(own["result"]))
        for regime, own in tests.groupby("regime")
        if regime not in set(windows["regime"])
    ]
    if windows.empty and tests.empty:
        sentences.append(say("windows.none_for", regime="all", record=None, results=[]))
    if advised := list(tests["signal"][tests["result"] == Result.IN_CHARGE_TABLE].unique()):
        sentences.append(say("windows.in_charge_table", labels=[model.signal(name).label for name in advised]))
    yield Text(" ".join(sentences))
    if windows.empty and set(tests["result"]) & {Result.NO_EVIDENCE, Result.NOT_NEEDED} == {Result.NO_EVIDENCE}:
        yield _tested(model, tests[tests["result"] != Result.IN_CHARGE_TABLE], noun)
    if cells := model.finding(GradeReach).to_dict("records"):
        yield _reach(cells)


def _table(windows: pd.DataFrame, checked: pd.DataFrame, last_month: pd.DataFrame, noun: str, note: str) -> Table:
    rows = []
    for (window, now), (_, earlier) in zip(
        with_checks(windows, checked), with_checks(windows, last_month), strict=True
    ):
        effect, low, high = (fixed(window[name], 1, signed=True) for name in ("effect", "effect_low", "effect_high"))
        span = say("windows.span", low=window["low"], high=window["high"])
        cells = {
            "Control": _title(window) + standing(window, windows),
            "Window": f"{span} {clipped(window['signal_unit'] or '', 12)}",
            "Effect (90% interval)": f"{effect} ({low} to {high})",
            "Misses saved in 100": fixed(window["avoidable_misses"], 1),
            f"Seen, {noun}s": f"{window['support']:,}",
            "Inside, and last month": f"{share_inside(now)}, {share_inside(earlier)}",
            f"Trial, {noun}s": fixed(float(window["trial_rows"] or "nan")),
            "Cost not modelled": clipped(window["cost"], 44),
        }
        rows.append(Row(cells, window["is_advice"] and not windows["is_advice"].all()))
    return Table(f"{counted(len(rows), 'window')}, the most urgent first", rows, note, 15)


def _title(window: Record) -> str:
    title = ("" if window["regime"] == "all" else f"{window['regime']}: ") + clipped(window["label"], 24)
    unbroken = silicon_class(window).replace("–", "\N{NON-BREAKING HYPHEN}")
    return f"{title}, Si\N{NO-BREAK SPACE}{unbroken}%" if unbroken else title


def _pictures(model: KnownModel, noun: str) -> Beside:
    """The windows of an earlier version have no pictures."""
    bins = dict(list(model.finding(WindowBin).groupby("priority")))
    drawn = [window for window in model.windows.to_dict("records") if window["priority"] in bins]
    across = max(ceil(len(drawn) / (ceil(len(drawn) / MOST_ACROSS) or 1)), 3)
    charts = [window_picture(each, bins[each["priority"]], _title(each), FULL_MM / across - 2) for each in drawn]
    return Beside(charts, say("windows.picture_caption", noun=noun))


def _tested(model: KnownModel, tests: pd.DataFrame, noun: str) -> Table:
    rows = []
    for test in tests.sort_values("detectable").to_dict("records"):
        signal = model.signal(test["signal"])
        cells = {
            "Control": _title({"regime": test["regime"], "label": signal.label, "si_high_pct": 0}),
            "Its practice": window_range({**test, "signal_unit": signal.unit}),
            "Smallest effect that would show": say("windows.detectable", test=test),
        }
        rows.append(Row(cells))
    title = say("windows.tested_title", rows=int(tests.groupby("regime")["rows"].max().sum()), noun=noun)
    return Table(title, rows, say("windows.tested_note", outcome=tests["outcome"].iloc[0]), 10)


def _reach(cells: Sequence[Record]) -> Table:
    def named(label: str, low: float, high: float) -> str:
        return label.format(say("windows.span", low=low, high=high)) if high > 0 else "All heats"

    grid = defaultdict[str, dict[str, str]](dict)
    for cell in cells:
        row = grid[named("Hot-metal P {}%", cell["hot_metal_p_low"], cell["hot_metal_p_high"])]
        row[named("Lining age {}", cell["age_low"], cell["age_high"])] = say("windows.reach_cell", cell=cell)
    within = [cell for cell in cells if cell["within_reach"]]
    title = say(
        "windows.reach_title", cell=cells[0], corner=within and within[-1], everywhere=len(within) == len(cells)
    )
    return Table(title, [Row({"": name} | row) for name, row in grid.items()], say("windows.reach_note", cell=cells[0]))
