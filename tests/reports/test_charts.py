from base64 import b64decode
from datetime import UTC, datetime, timedelta
from io import BytesIO
from math import inf, nan
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image

from reports.charts.canvas import chart
from reports.charts.marks import Area, Dot, Line
from reports.charts.panel import Axis, Panel
from reports.charts.timeline import time_axis
from reports.document import Row, Table
from templates.wording import Clock

TICKS = {
    "round numbers": (Axis(), [3, 97], ["0", "20", "40", "60", "80", "100"]),
    "thousands and a true minus": (Axis(), [-1200, 2300], ["−1,000", "0", "1,000", "2,000"]),
    "no rounding dust": (Axis(), [0.1, 0.4], ["0.1", "0.2", "0.3", "0.4"]),
    "counts stay whole": (Axis(low=0, whole=True), [1, 2], ["0", "1", "2"]),
    "a constant": (Axis(), [200, 200], ["190", "195", "200", "205", "210"]),
    "all zero": (Axis(low=0, whole=True), [0, 0], ["0", "1"]),
    "edges and blanks are no data": (Axis(), [nan, inf, -inf], []),
}


@pytest.mark.parametrize(("axis", "values", "expected"), TICKS.values(), ids=TICKS)
def test_ticks(axis, values, expected):
    assert list(axis.fitted(np.array(values, float), 6).ticks.values()) == expected


def elements(panel, tag):
    svg = chart("A title", Axis("x", 0, 10), panel, height_mm=40).svg
    return list(ElementTree.fromstring(svg).iterfind(f".//{{*}}{tag}"))


def test_a_value_is_drawn_at_its_tick_and_a_blank_breaks_the_line():
    panel = Panel("y", 0, 100, {0: "none", 50: "half", 100: "all"})
    panel.draw([0, 2, 3, 4, 6], [0, 50, nan, 100, 50], Line("red"))

    steps = next(path.get("d") for path in elements(panel, "path") if path.get("stroke") == "red")
    pieces = [[np.array(step.split(), float) for step in piece.split("L")] for piece in steps.split("M")[1:]]
    texts = {text.text: np.array([text.get("x"), text.get("y")], float) for text in elements(panel, "text")}

    assert [len(piece) for piece in pieces] == [2, 2]
    for place, x, y in zip(pieces[0] + pieces[1], "0246", ["none", "half", "all", "half"], strict=True):
        # A label's baseline lies a little below its middle.
        assert place == pytest.approx([texts[x][0], texts[y][1] - 2.3], abs=0.1)


def test_a_cloud_puts_its_dots_where_its_axes_say():
    panel = Panel("y", 0, 100)
    panel.cloud([2.5, nan], [80, 10], Dot("#000000", 3))

    image = Image.open(BytesIO(b64decode(elements(panel, "image")[0].get("href").partition(",")[2])))
    down, across = np.nonzero(np.asarray(image.convert("L")) == 0)

    assert (across.mean() / image.width, down.mean() / image.height) == pytest.approx((0.25, 0.2), abs=0.005)


def test_the_legend_names_only_what_is_drawn_and_its_labels_stay_text():
    panel = Panel("y")
    panel.draw([1, 2], [nan, nan], Dot(), label="Blank")
    panel.boxes([1], [2], 0, [0], Area(), "Flat")
    panel.band([1, 2, 3], [1, 1, nan], 2, Area(), "<b>风量\x07 & $x$")

    texts = {text.text for text in elements(panel, "text")}

    assert "<b>风量 & $x$" in texts and not {"Blank", "Flat"} & texts


def test_a_time_axis_keeps_real_time_across_a_clock_change():
    start = datetime(2024, 10, 26, 22, tzinfo=UTC)

    ticks = time_axis(Clock(ZoneInfo("Europe/Berlin")), start, start + timedelta(hours=8)).ticks

    assert {(at - start.timestamp()) / 3600: text for at, text in ticks.items()} == {
        0: "27 Oct",
        4: "03:00",
        7: "06:00",
    }


def test_a_table_fills_the_page_drops_blank_columns_and_lets_only_prose_wrap():
    cells = {"Heat": "1042", "Lab P": "−9.0 (−12.0 to −6.0)", "Limit": "–", "Why": "2 suspect values " * 20}

    columns = Table("Heats", [Row(cells)]).columns()

    assert [column[:2] for column in columns] == [("Heat", False), ("Lab P", True), ("Why", False)]
    assert sum(column[2] for column in columns) == pytest.approx(182)
    assert 29 < columns[1][2] < 36
