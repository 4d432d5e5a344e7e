import numpy as np
import pandas as pd

from reports.converter.log import read_heat_log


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
