from db.frames import read_frame
from tasks import planning
from tasks.plans import parse_plans
from tasks.scoring import score
from tests.upgrade.test_format_1 import copy, site_of, upgraded  # noqa: F401


def test_a_champion_of_format_1_advises_on_lime_and_its_predictions_gain_advice(copy, tmp_path):  # noqa: F811
    site = site_of(copy, tmp_path)
    unit = site.plant.unit("BOF1")
    row = planning.ask("advise", site, unit, parse_plans(unit, "grade=L450M hot_metal_si_pct=0.5")).rows.iloc[0]
    assert (row["status"], row["saving_unit"]) == ("cheapest", "t of lime")
    assert 0.5 < row["lime_kg"] / row["usual_lime_kg"] < 1.2
    score(site, unit)
    with site.engine.connect() as connection:
        assert set(read_frame(connection, "select origin from tuyere.charge_advice")["origin"]) == {"live", "replay"}
