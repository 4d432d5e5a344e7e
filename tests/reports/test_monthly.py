from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import text

from db.engine import open_database
from models.common.drift import measure_drift
from models.common.findings import ShapSample
from plant.loading import parse_plant
from plant.records import Batch
from plant.settings import Settings
from plant.shifts import last_month
from reports.occasion import Occasion
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace
from simulator.plant_file import PLANT_FILE
from tasks.drift import drift_table
from tasks.model_pages import prepare_model_pages
from tasks.reporting import render
from tasks.site import Site
from tasks.training import retrain
from tasks.units import kind_of

PLANT = parse_plant(PLANT_FILE)
NOW = datetime(2024, 11, 1, 6, tzinfo=UTC)
OCTOBER = last_month(PLANT, NOW)


@pytest.fixture(scope="module")
def trained(new_database, tmp_path_factory, printed):
    """The simulated works after a real retrain, and its report on a month with a clock change."""
    site = Site(Settings(home=tmp_path_factory.mktemp("home")), PLANT, open_database(new_database()), NOW, NOW)
    start = NOW - timedelta(days=40)
    with site.engine.begin() as connection:
        kind_of(PLANT.unit("BF1")).store(connection, Batch(simulate_furnace(start, NOW)), NOW)
        kind_of(PLANT.unit("BOF1")).store(connection, Batch(simulate_converter(start, NOW, heats_per_day=15)), NOW)
    for unit in site.units():
        retrain(site, unit)
        prepare_model_pages(site, unit)
    with site.engine.connect() as connection:
        report = printed(render("monthly", Occasion(connection, PLANT, OCTOBER, NOW), site.units()))
        yield report, lambda query: connection.execute(text(query), {"start": OCTOBER.start, "end": OCTOBER.end}).one()
    site.engine.dispose()


def test_the_figures_equal_those_of_the_views(trained):
    report, sql = trained
    hours, tight, running = sql(
        """select count(*), count(*) filter (where state = 'running' and permeability < band_low),
                  count(*) filter (where state = 'running' and permeability + band_low is not null)
           from tuyere.furnace_hours where hour > :start and hour <= :end"""
    )
    forecasts, mae, naive, rmse = sql(
        """select count(actual), avg(abs(predicted - actual)), avg(abs(baseline - actual)),
                  sqrt(avg((predicted - actual) ^ 2))
           from tuyere.permeability_predictions
           where preferred and horizon_h = 4 and target_time > :start and target_time <= :end"""
    )
    heats, p_mae, p_naive = sql(
        """select count(actual_ppm), avg(abs(predicted_ppm - actual_ppm)), avg(abs(baseline_ppm - actual_ppm))
           from tuyere.phosphorus_predictions where preferred and tapped_at >= :start and tapped_at < :end"""
    )
    limits = ", ".join(f"('{name}', {grade.turndown_limit_ppm})" for name, grade in PLANT.unit("BOF1").grades.items())
    over, analysed = sql(
        f"""select count(*) filter (where round(value::numeric * 10000, 6) > limit_ppm), count(*)
            from tuyere.heat_values join (values {limits}) limits (grade, limit_ppm) using (grade)
            where signal = 'p_pct' and tapped_at >= :start and tapped_at < :end"""
    )

    assert hours == 31 * 24 + 1
    assert f"the month's {hours} hours" in report.text
    assert f"ran tight for {tight} of {running} running hours" in report.pages[0]
    assert f"missed the P limit on {over} of {analysed} analysed heats" in report.pages[0]
    assert analysed > heats > 100, "heats that the model trained on count against their limits too"
    assert (
        f"4 h ahead {forecasts} {mae:.3f} {naive:.3f} {mae / naive - 1:+.0%} {rmse:.3f}".replace("-", "−")
        in report.text
    )
    assert f"All heats {heats} {p_mae:.1f} {p_naive:.1f}" in report.text
    assert f"All {heats} predictions are replayed" in report.text


def test_contents_bookmarks_and_page_numbers_agree(trained):
    report, _ = trained
    reader = report.reader
    marks = [mark for entry in reader.outline for mark in (entry if isinstance(entry, list) else [entry])]
    pages = {mark.title: reader.get_destination_page_number(mark) + 1 for mark in marks}
    contents = report.pages[pages["Contents"] - 1].replace(".", "").replace(" ", "")

    assert pages["What to decide"] == 2
    assert pages["BF1: the worst episodes"] <= pages["Contents"] <= 7
    assert pages["BOF1: operating windows"] < pages["BF1: accuracy"] + 1 <= pages["Appendix: the models"]
    del pages["Contents"], pages["How to read this report"]
    for title, page in list(pages.items())[1:]:
        assert f"{title}{page}".replace(" ", "") in contents
        assert title in report.pages[page - 1]
    for number, page in enumerate(report.pages, 1):
        assert f"Page {number} of {len(report.pages)}" in page
        assert "SIMULATED DATA" in page
    assert "R²" not in report.pages[0]


def test_the_appendix_draws_what_the_models_found(trained):
    report, _ = trained
    for phrase in (
        "A plain threshold",
        "persistence",
        "moving average",
        "time-ordered 70/20/10",
        "over 30 random splits",
        "screening of model families",
        "recursive elimination",
        "Spearman",
        "Pearson",
        "First principal component",
        "Number of regimes, K",
        "SHAP value, ppm",
        "SHAP value, index units",
        "SHAP dependence",
        "SHAP coupling",
    ):
        assert phrase in report.text


def test_odd_signals_and_labels_render_with_their_reasons(works):
    labels = {"wet": "鼓风湿度", "ru": "Влажность дутья", "acid": "P₂O₅ ± °C $x_1$ <i>"}
    lines = "".join(f'{name} = {{ column = "{name}", label = "{label}" }}\n' for name, label in labels.items())
    plant = works(
        '[furnaces.BF1]\nevents = [{ at = 2024-05-20T08:00:00, kind = "blow-in", note = "new coke" }]\n'
        'exclusions = [{ start = 2024-05-02T00:00:00, end = 2024-05-03T00:00:00, reason = "gauge test" }]\n'
        f"[furnaces.BF1.signals]\n{lines}"
    )
    hours = plant.hours("2024-06-01", days=35).assign(wet=np.nan, ru=1.62)
    hours.iloc[300:340, :2] = 0.0
    plant.store("BF1", hours, "2024-06-01 06:00")
    values = np.linspace(0, 1, 30)
    sample = pd.concat(
        pd.DataFrame({"segment": "4 h", "row": range(30), "signal": name, "value": values, "shap": values - 0.4})
        for name in labels
    )
    drift = drift_table(measure_drift(hours, plant.at("2024-05-25")))
    plant.model("BF1", "2024-06-01", {ShapSample: sample}, drift=drift)

    report = plant.month("2024-06-01 07:00")

    for phrase in ("There are no recent values", "stayed at 1.62", "blow-in new coke", "gauge test", "restarting 40"):
        assert phrase in report.text
    # Titles hold each label four times; the rest are drawn inside the charts.
    drawn = report.text.split("what drives the predictions", 2)[2]
    assert all(drawn.count(label) >= 6 for label in labels.values())
