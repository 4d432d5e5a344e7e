from datetime import UTC, datetime
from math import inf, nan
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2 import Environment, nodes

from reports.document import Concern, Summary
from reports.front_page import FrontPage
from templates import sentences
from templates.wording import Clock, between, chance, clipped, figure, in_sentence, listed, origins, percent, plain

BERLIN = Clock(ZoneInfo("Europe/Berlin"))
CASES = {
    "an index in thousands": (figure(1752.4, 4), "1,752"),
    "a tiny index": (figure(0.0012345), "0.00123"),
    "no negative zero": (figure(-1e-12), "0.00"),
    "no value": (figure(nan), "–"),
    "a round limit keeps its zeros": (plain(100.0), "100"),
    "a near miss is not rounded to its limit": (plain(150.04), "150.04"),
    "one miss in a thousand is not none": (percent(0.001), "0.1%"),
    "nearly all is not all": (percent(0.998), "99.8%"),
    "no chance is certain": (chance(1.0), ">99%"),
    "an open range": (between(-inf, 40), "≤ 40.0"),
    "a long list": (listed("abcde", 3), "a, b, c and 2 more"),
    "Chinese is twice as wide": (clipped("一二三四五六", 8), "一二三…"),
    "a label stays on one line": (clipped("a\r\nb", 9), "a b"),
    "a label in a sentence": (in_sentence("Oxygen, main blow"), "main blow oxygen"),
    "a formula keeps its case": (in_sentence("CaO charged"), "CaO charged"),
    "a clause keeps its order": (in_sentence("Full wind, with no warning"), "full wind, with no warning"),
    "mixed origins": (origins(["live", "replay", "replay"], "forecast"), "Of 3 forecasts, 1 live and 2 replayed."),
    "the repeated hour, first": (BERLIN.time(datetime(2024, 10, 27, 0, 30, tzinfo=UTC)), "02:30 CEST"),
    "the repeated hour, second": (BERLIN.time(datetime(2024, 10, 27, 1, 30, tzinfo=UTC)), "02:30 CET"),
}


@pytest.mark.parametrize(("printed", "expected"), CASES.values(), ids=CASES)
def test_wording(printed, expected):
    assert printed == expected


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.text(max_size=120), st.sampled_from(Concern), st.integers(1, 30)), max_size=12))
def test_a_headline_fits_a_subject_line_and_leads_with_the_worst(units):
    summaries = [Summary(name, concern, concern.name * length, [], [], [], None) for name, concern, length in units]

    headline = FrontPage(summaries, simulated=False).headline

    assert 0 < len(headline) < 90
    assert len(headline.splitlines()) == 1
    assert all(summary.concern.name in headline for summary in sorted(summaries, key=lambda each: each.concern)[:1])


@pytest.mark.parametrize("path", sorted(Path(sentences.__file__).parent.glob("*.jinja")), ids=lambda path: path.stem)
def test_a_topic_holds_only_macros_and_each_compiles_alone(path):
    parsed = Environment(extensions=["jinja2.ext.do"]).parse(path.read_text(encoding="utf-8")).body
    outside = [node for node in parsed if not isinstance(node, nodes.Macro)]

    assert [text for node in outside for text in node.nodes if text.data.strip()] == []
    assert list(sentences.macros(path.stem)) == [node.name for node in parsed if isinstance(node, nodes.Macro)]
    assert all(callable(sentences.compiled(path.stem, name)) for name in sentences.macros(path.stem))
