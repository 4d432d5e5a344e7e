import numpy as np
import pandas as pd

from models.common.contracts import Predictions
from models.common.intervals import LEVELS
from plant.identity import P_ABOVE
from reports.converter.log import read_heat_log
from tasks.units import kind_of


def test_a_month_of_3000_heats_stays_short_and_small(works):
    plant = works("[converters.BOF1.grades]\ndefault = { p_max_pct = 0.015 }\n")
    taps = [str(time) for time in pd.date_range("2024-05-01", "2024-05-31 23:00", periods=3000).floor("s")]
    p_ppm = np.random.default_rng(0).normal(140, 20, len(taps)).round()
    plant.tap("BOF1", [(f"H{n}", tap, f"G{n % 200}", p_ppm[n], None) for n, tap in enumerate(taps)], "2024-06-01 06:00")
    plant.predict("BOF1", plant.model("BOF1", "2024-04-30"), [(f"H{n}", tap, 140, 0.2) for n, tap in enumerate(taps)])

    report = plant.month("2024-06-01 07:00")

    assert report.headline == f"BOF1 {(p_ppm > 150).sum()} heats over P limit ({(p_ppm > 150).mean():.0%})"
    assert len(report.pages) <= 6
    assert len(report.pdf) < 1_000_000


def test_an_age_that_starts_again_is_a_reline_and_a_mistyped_one_is_not(works):
    plant, ages = works("[converters.BOF1]"), [901, 902, 93, 904, 9050, 906, 907, None, 1, 2, 3]
    taps = pd.date_range(plant.at("2024-05-10"), periods=len(ages), freq="D", unit="us")
    heats = pd.DataFrame({"heat_id": list("abcdefghijk"), "tapped_at": taps, "age": ages, "p_pct": 0.01})
    plant.store("BOF1", heats, "2024-06-01")
    log = read_heat_log(plant.connection, plant.plant.unit("BOF1"), taps[0], *[plant.at("2024-06-01")] * 2)
    assert [(event.kind, event.at) for event in log.events] == [("reline", taps[8])]


def test_a_result_above_the_lab_s_range_is_a_miss_and_is_printed_as_a_bound(works):
    plant = works("[converters.BOF1.grades]\ndefault = { p_max_pct = 0.05 }\n")
    heats = pd.DataFrame({"heat_id": ["H1"], "tapped_at": [plant.at("2024-05-10 08:00")], "p_pct": 0.05, P_ABOVE: True})
    plant.store("BOF1", heats, "2024-05-10 09:00")
    text = plant.shift("2024-05-10 14:15").text
    assert "1 heat: it missed the P limit" in text
    assert "H1 at >500 ppm against 500" in text


def test_the_month_gives_the_record_at_turndown_and_explains_a_median_s_lean(works):
    """Half of the heats stand at 0.25% and half at 25%. One safe heat misses, and a quarter of the others by far."""
    plant = works("[converters.BOF1.grades]\ndefault = { p_max_pct = 0.015 }\n")
    taps = pd.date_range(plant.at("2024-05-01 01:00"), periods=200, freq="3h", unit="us")
    names, p_ppm = (
        [f"H{n}" for n in range(200)],
        np.array([160, *np.tile([200, 99, 99, 101, 101, 99, 99, 101], 25)[:-1]]),
    )
    plant.tap(
        "BOF1",
        [(*heat, "X65", ppm, None) for *heat, ppm in zip(names, map(str, taps), p_ppm, strict=True)],
        "2024-06-01",
    )
    rows = pd.DataFrame(
        {"heat_id": names, "time": taps, "segment": "LP", "predicted": 100.0, "lower": 80.0, "upper": 190.0}
    )
    rows = rows.assign(
        baseline=110.0, expected_ppm=112.0, limit_ppm=150.0, chance_over_limit=0.1, unfamiliar=False, reasons=[[]] * 200
    )
    rows["turndown_quantiles_ppm"] = [140 * LEVELS, 200 * LEVELS] * 100
    predictions = Predictions(rows, pd.DataFrame({"base": rows["predicted"]}))
    kind_of(plant.plant.unit("BOF1")).store_predictions(
        plant.connection, predictions, plant.model("BOF1", "2024-04-30")
    )

    text = plant.month("2024-06-01 07:00").text

    assert "100 of 200 heats stood under a 1% chance of missing at turndown, and 1 of them missed" in text
    assert "X65 150 200 26 100 (50%) 1 100 (50%) 1" in text
    assert "The chances agree with the lab: they foretold 25." in text
    assert "The predictions ran 12.7 ppm too low on average" in text
    assert "P has a long upper tail" in text
    assert "whose mean was off by −0.7 ppm" in text
    assert "LP heats: 87% of 200 within ±15 ppm" in text
