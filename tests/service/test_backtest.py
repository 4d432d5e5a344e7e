import pandas as pd
import pytest

from plant.records import Batch
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace
from tasks.backtesting import backtest
from tasks.scoring import score
from tasks.units import kind_of
from tests.service.works import DAY, HOUR, START, TRAINED_AT, Works

CUT = (TRAINED_AT - 10 * DAY).replace(minute=0)
MOMENT = CUT + 6 * DAY
FORECASTS = """select issued_at, horizon_h, predicted, lower, upper, chance_low from tuyere.permeability_predictions
               where origin = 'replay' and issued_at between %s and %s order by 1, 2"""
HEATS = """select tapped_at, regime, predicted_ppm, lower_ppm, upper_ppm from tuyere.phosphorus_predictions
           where origin = 'replay' and tapped_at between %s and %s order by 1"""


def furnace_rows(altered):
    readings = simulate_furnace(START, TRAINED_AT, step_min=20)
    readings.loc[readings.index > MOMENT] *= 1.3 if altered else 1
    return readings


def heat_rows(altered):
    heats = simulate_converter(START, TRAINED_AT)
    # Results that come only after MOMENT, for heats before the cut and after it.
    heats.loc[heats.index % 5 == 0, "lab_at"] = heats["lab_at"].clip(lower=MOMENT + HOUR)
    if altered:
        heats.loc[heats["lab_at"] > MOMENT, "p_pct"] *= 2
        heats.loc[heats["tapped_at"] > MOMENT, "lime_kg"] *= 1.3
    return heats


@pytest.mark.parametrize(
    ("name", "rows", "query"), [("BF1", furnace_rows, FORECASTS), ("BOF1", heat_rows, HEATS)], ids=["BF1", "BOF1"]
)
def test_changing_the_future_changes_no_earlier_prediction(new_database, tmp_path, name, rows, query):
    earlier, later = [], []
    for altered in (False, True):
        works = Works(tmp_path / str(altered), new_database())
        site = works.site()
        unit = site.plant.unit(name)
        with site.engine.begin() as connection:
            kind_of(unit).store(connection, Batch(rows(altered)), site.now)
            if altered:
                # Corrections of the past that come only now.
                past = rows(False).iloc[::3].copy()
                past["permeability" if name == "BF1" else "end_temp_c"] *= 1.02
                kind_of(unit).store(connection, Batch(past), site.now)
        backtest(site, unit, CUT, 5 * DAY)
        earlier.append(works.rows(query, CUT, MOMENT))
        later.append(works.rows(query, MOMENT + HOUR, TRAINED_AT))
        assert works.champions() == {}
    assert len(earlier[0]) > 50
    assert earlier[0] == earlier[1]
    assert later[0] != later[1]


def test_a_backtest_replaces_replays_only_and_sends_nothing(served, mailbox):
    site = served.advance(TRAINED_AT + 12 * HOUR)
    last_tap = served.value("select max(tapped_at) from tuyere.heat_values")
    score(served.site(last_tap + HOUR / 2), site.plant.unit("BOF1"))
    live_query = "select heat_id, predicted_ppm, model_id from tuyere.phosphorus_predictions where origin = 'live'"
    live, before, cut = served.rows(live_query), served.champions(), TRAINED_AT - 3 * DAY
    printed = served.run("backtest", "--from", cut.isoformat(), "--retrain-every", "never", "--unit", "BOF1")
    assert "for the naive guess" in printed
    assert live
    assert (served.rows(live_query), served.champions(), mailbox.messages) == (live, before, [])
    replays = pd.DataFrame(
        served.rows(
            """select tapped_at, purpose, preferred from tuyere.phosphorus_predictions
               join tuyere.models using (model_id) where origin = 'replay'"""
        )
    )
    assert ((replays[0] >= cut) == (replays[1] == "backtest")).all()
    assert (~replays[2]).sum() == len(live)
    assert (replays[0] >= cut).sum() == served.value(
        "select count(*) from tuyere_store.heats where version = 1 and tapped_at >= %s", cut
    )
