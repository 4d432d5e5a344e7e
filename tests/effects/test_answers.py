"""Windows, trials and comparisons from the database to SQL and the monthly report."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import text

from db.engine import open_database
from models.common.contracts import silent
from plant.errors import InputError, NotEnoughData
from plant.records import Batch
from plant.settings import Settings
from plant.shifts import last_month
from reports.occasion import Occasion
from simulator.converter import CREWS, Change, Shop, simulate_converter
from tasks.comparisons import compare
from tasks.fitting import FitRequest, fit
from tasks.history import training_history
from tasks.reporting import render
from tasks.site import Site, follow_plant_file
from tasks.training import store_retrain
from tasks.trials import store_trials, trial
from tasks.units import kind_of
from tests.reports.conftest import Printed

NOW = datetime(2025, 6, 1, 6, tzinfo=UTC)
BEGAN, ENDED = datetime(2025, 4, 15, tzinfo=UTC), datetime(2025, 5, 25, tzinfo=UTC)
PLANT_FILE = """
name = "Test Works"
timezone = "UTC"
currency = "EUR"
[converters.BOF1]
prices = { lime_kg = 0.12, miss = 4000 }
grades = { default = { p_max_pct = 0.02 }, X7Ni9 = { p_max_pct = 0.003 } }
"""
TRIAL = """
[[converters.BOF1.trials]]
name = "Less <lime>"
start = 2025-04-15
end = 2025-05-25
grades = ["l450m"]
changes = ["lime_kg"]
"""


@pytest.fixture(scope="module")
def site_with(new_database, tmp_path_factory):
    """Opens a trained shop with crews and a trial, under the plant file with this added."""
    settings, engine = Settings(home=tmp_path_factory.mktemp("home")), open_database(new_database())

    def opened(added=""):
        (settings.home / "plant.toml").write_text(PLANT_FILE + added)
        site = Site(settings, settings.plant(), engine, NOW, NOW)
        follow_plant_file(site)
        return site, site.plant.unit("BOF1")

    site, unit = opened()
    shop = Shop(crews=CREWS | {"C": 1.15}, changes=(Change("lime_kg", 0.75, BEGAN, ENDED, ("L450M",)),))
    with engine.begin() as connection:
        kind_of(unit).store(connection, Batch(simulate_converter(NOW - timedelta(days=150), NOW, 2, shop=shop)), NOW)
    # A search of one month is quick, and finds the same regimes.
    kind = kind_of(unit)
    with engine.connect() as connection:
        month, history = (training_history(connection, kind, NOW - timedelta(days=days)) for days in (120, 0))
    request = FitRequest(kind, history, kind.search(month, None, silent).recipe, previous_windows={})
    store_retrain(site, request, fit(request))
    yield opened
    engine.dispose()


def sql(site, query):
    with site.engine.connect() as connection:
        return connection.execute(text(query)).all()


def test_the_command_the_view_and_the_report_agree_on_a_trial(site_with):
    site, unit = site_with(TRIAL)
    answer = trial(site, unit, "2025-04-15", "2025-05-25", ["l450m"], ["Lime_kg"])
    assert answer.rows["outcome"].tolist() == ["p_ppm", "misses", "flux_kg", "cost", "lime_kg"]
    ((effect, verdict, words),) = sql(site, "select effect, verdict, text from tuyere.trials where outcome = 'p_ppm'")
    assert (answer.rows["effect"][0], trial(site, unit).rows["effect"][0], verdict) == (effect, effect, "worse")
    assert words in answer.verdict

    with site.engine.connect() as connection:
        report = Printed(render("monthly", Occasion(connection, site.plant, last_month(site.plant, NOW), NOW), [unit]))
    assert "Trial “Less <lime>”" in report.pages[0]
    assert words in report.pages[0]
    assert "Less <lime> (15 Apr 2025 to 25 May 2025; L450M)" in report.text
    assert "P differs from the whole for crew C (+" in report.text
    assert "The charge table gives lime" in report.text
    assert "X7Ni9 (30 ppm) can" in report.text

    assert sql(site_with()[0], "select * from tuyere.trials") == []


def test_a_refit_judges_only_the_trials_that_new_rows_can_change(site_with):
    site, unit = site_with(TRIAL + '[[converters.BOF1.trials]]\nname = "Old"\nstart = 2025-02-10\nend = 2025-02-20')
    later = replace(site, now=NOW + timedelta(days=1))
    with site.engine.begin() as connection:
        store_trials(connection, later, kind_of(unit), keep_closed=True)
    stored = sql(site, "select name, judged_at, effect from tuyere.trials where outcome = 'p_ppm' order by 1")
    assert [row[:2] for row in stored] == [("Less <lime>", later.now), ("Old", NOW)]
    assert stored[1].effect == trial(site, unit, "2025-02-10", "2025-02-20").rows["effect"][0]


def test_a_limit_that_is_set_later_reaches_the_windows_at_once(site_with):
    oxygen = "select high, is_advice from tuyere.operating_windows where signal = 'o2_total_nm3' and regime = 'MP'"
    ((high, is_advice),) = sql(site_with()[0], oxygen)
    assert not is_advice
    site, _ = site_with(f"limits = {{ o2_total_nm3 = {{ high = {high - 200} }} }}")
    ((bounded, is_advice),) = sql(site, oxygen)
    assert (bounded <= high - 200, is_advice) == (True, True)
    assert (high, False) in sql(site, oxygen.replace("windows", "window_history"))


def test_crews_and_shifts_are_compared(site_with):
    site, unit = site_with(TRIAL)
    crews = compare(site, unit, "Crew").rows.query("outcome == 'p_ppm'")
    assert crews["group"][crews["effect_low"] > 0].tolist() == ["C"]
    shifts = compare(site, unit, "shift", "2025-03-01")
    assert shifts.verdict.startswith("By shift, there is no difference in P beyond")
    counts = "select shift, count(actual_ppm) from tuyere.heats where tapped_at >= '2025-03-01Z' group by 1 order by 1"
    assert list(shifts.rows.query("outcome == 'p_ppm'")[["group", "rows"]].itertuples(False)) == sql(site, counts)


REFUSALS = {
    "category": (compare, ["lance"], "records no 'lance' in this period. It can be compared by crew and shift"),
    "empty comparison": (
        compare,
        ["crew", "2024-01-01", "2024-02-01"],
        "Its data runs from 2025-01-02 .* to 2025-06-01",
    ),
    "empty period": (
        trial,
        ["2024-01-01", "2024-02-01"],
        "no heats from 2024-01-01 00:00 .* Its data runs from 2025-01-02",
    ),
    "backward period": (trial, ["2025-03-01", "2025-02-01"], "not after its start"),
    "grade": (trial, ["2025-03-01", None, ["X99"]], "no grade 'X99'. It has L450M, L485M, S235JR, S355J2 and X7Ni9"),
    "signal": (trial, ["2025-03-01", None, [], ["chalk_kg"]], "no signal 'chalk_kg'. It has .* lime_kg"),
    "heat": (trial, ["2025-03-01", None, [], [], ["S1,S100900"]], "no heat S1. Its heats run from S100"),
    "no period": (trial, [], "Say when the trial began, or list trials"),
}


@pytest.mark.parametrize(("command", "arguments", "message"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_lists_what_exists(site_with, command, arguments, message):
    with pytest.raises((InputError, NotEnoughData), match=message):
        command(*site_with(), *arguments)
