import numpy as np
import pandas as pd
import pytest

FURNACE = "[furnaces.BF1]\n"
CONVERTER = "[converters.BOF1.grades]\nX65 = { p_max_pct = 0.017, reversion_pct = 0.002 }\n"
END = "2024-05-10 14:00"
AS_OF = "2024-05-10 14:15"


def stopped(hours):
    hours.iloc[-10:] = 0.0
    return hours


def tight(hours):
    hours.iloc[-3:, 1] = 175.0
    return hours


def frozen(hours):
    hours["top_temp_c"] = 150 + np.cos(np.arange(len(hours)))
    hours.iloc[-12:, 2] = 151.5
    return hours


FURNACE_CASES = {
    "steady": (lambda hours: hours, "BF1 in band", ["25.00 for 18:00 (90%: 24.80 to 25.20), and no warning stands"]),
    "tight": (tight, "BF1 tight 3 h", ["ran tight for 3 h and was in band for 5 h", "Tight at handover"]),
    "stopped": (stopped, "BF1 stopped", ["stopped for the whole shift", "no forecast: the furnace is off blast"]),
    "stale feed": (
        lambda hours: hours.iloc[:-5],
        "BF1 no data 5 h, no forecast",
        ["latest reading is from 10 May 2024 09:00", "no forecast: readings are missing"],
    ),
    "no data for days": (lambda hours: hours.iloc[:-100], "BF1 no data", ["no readings for the whole shift"]),
    "frozen sensor": (frozen, "BF1 in band", ["Check the instruments: top temperature (frozen from 10 May 03:00)"]),
}


@pytest.mark.parametrize(("change", "headline", "phrases"), FURNACE_CASES.values(), ids=FURNACE_CASES)
def test_page_one_says_how_the_furnace_ran(works, change, headline, phrases):
    plant = works(FURNACE)
    hours = change(plant.hours(END))
    plant.store("BF1", hours, AS_OF)
    running = hours.index[hours["blast_flow_nm3_min"] > 0]
    plant.forecast("BF1", plant.model("BF1", "2024-05-01"), running[-15:])

    report = plant.shift(AS_OF)

    assert report.headline == headline
    assert [phrase for phrase in phrases if phrase not in report.pages[0]] == []
    assert ("no warning stands" in report.verdict) == ("no forecast" not in report.verdict)


@pytest.mark.parametrize(("as_of", "hours"), [("2024-03-31 06:15", 7), ("2024-10-27 06:15", 9)])
def test_a_clock_change_gives_the_shift_its_true_hours(works, as_of, hours):
    plant = works(FURNACE)
    readings = plant.hours(as_of.replace(":15", ":00"))
    readings.iloc[-1, 1] = 175.0
    plant.store("BF1", readings, as_of)

    page = plant.shift(as_of).pages[0]

    assert f"06:00 ({hours} h)" in page
    assert f"ran tight for 1 h and was in band for {hours - 1} h" in page


def test_the_mean_of_a_day_is_named_where_it_beats_the_last_value(works):
    plant = works(FURNACE)
    hours = plant.hours(END)
    plant.store("BF1", hours, AS_OF)
    plant.forecast("BF1", plant.model("BF1", "2024-05-01"), hours.index[-40:])
    index = (hours["blast_flow_nm3_min"] / hours["pressure_drop_kpa"]).to_numpy()
    errors = [abs(index[hour - 27 : hour - 3].mean() - index[hour]) for hour in range(len(index) - 36, len(index))]

    assert f"harder to beat: its MAE 4 h ahead is {np.mean(errors):.3f}" in plant.shift(AS_OF).text
    assert "than a 24 h average" in plant.month("2024-06-01 07:00").verdict


def test_separate_gaps_are_not_reported_as_one(works):
    plant = works(FURNACE)
    hours = plant.hours(END)
    plant.store("BF1", hours.drop(hours.index[[-7, -4, -3]]), AS_OF)

    assert "3 hours without readings 2 h from 10 May 10:00 and 1 h from 10 May 07:00" in plant.shift(AS_OF).text


def test_a_protective_wind_cut_is_no_departure(works, window):
    plant = works(FURNACE)
    hours = plant.hours(END).assign(coal_injection_t_h=np.linspace(36, 37, 216))
    hours.iloc[-7:-5, 2] = 44.0
    hours.iloc[-2:] *= 0.8
    plant.store("BF1", hours, AS_OF)
    model = plant.model("BF1", "2024-05-09", windows=[window("coal_injection_t_h", "Coal injection", 34, 40, "all")])
    plant.forecast("BF1", model, hours.index[-9:], [(END, "reduced_wind", 1.0, "Wind is reduced.")])

    report = plant.shift(AS_OF)

    assert "Coal injection 34 to 40 up to 44 2 of 6" in report.text
    assert report.headline == "BF1 in band, reduced wind"
    assert "Outside a window" not in report.text


def test_heats_stand_against_their_limits_as_known_at_the_time(works, window):
    plant = works(CONVERTER)
    heats = [
        ("TOLD", "2024-05-10 02:00", "X65", 190, "2024-05-10 02:20"),
        ("UNDATED", "2024-05-10 03:00", "X65", 170, None),
        ("LATE", "2024-05-10 05:00", "X65", 180, "2024-05-10 07:00"),
        ("FIRST", "2024-05-10 06:00", "X65", 150, None),
        ("MISS", "2024-05-10 08:00", "X65", 150.4, None),
        ("UNSEEN", "2024-05-10 09:00", "X65", 200, None),
        ("OTHER", "2024-05-10 10:00", "S235", 300, None),
        ("WAITS", "2024-05-10 13:55", "X65", 777, "2024-05-10 14:40"),
        ("NEXT", END, "X65", 888, "2024-05-10 14:05"),
    ]
    plant.tap("BOF1", heats, "2024-05-10 15:00")
    plant.tap("BOF1", [("FIRST", "2024-05-10 06:00", "X65", 999, None)], "2024-05-10 16:00")
    model = plant.model("BOF1", "2024-05-10 01:00", windows=[window("end_temp_c", "End temperature", 1620, 1660)])
    plant.model("BOF1", "2024-05-10 12:00", windows=[window("end_temp_c", "Later window", 1600, 1610)])
    plant.predict("BOF1", model, [("MISS", "2024-05-10 08:00", 111, 0.1)])
    plant.predict(
        "BOF1", model, [("MISS", "2024-05-10 08:00", 145, 0.4), ("WAITS", "2024-05-10 13:55", 160, 0.7)], True
    )

    report = plant.shift(AS_OF)

    assert report.headline == "BOF1 2 of 5 heats over P limit, 1 earlier over, 1 at risk"
    assert (
        "2 missed the P limit, 1 met it, 1 ended at 300 ppm with no P limit in the plant file and 1 awaits"
        in report.text
    )
    for phrase in (
        "MISS (X65) at 150.4 ppm against 150. Raised by end temperature 1,690 °C (+30 ppm).",
        "UNSEEN (X65) at 200 ppm against 150. It has no prediction",
        "earlier shift: LATE (X65) at 180 ppm",
        "UNDATED X65 10 May 03:00 170 150",
        "WAITS (70% chance of missing)",
        "145 (125–165) 40%",
        "End temperature for LP 1,620 to 1,660 up to 1,690 2 of 2",
    ):
        assert phrase in report.text
    assert [word for word in ("TOLD", "NEXT", "777", "888", "999", "111", "Later window") if word in report.text] == []
    assert "3 of 5 heats over" in plant.shift("2024-05-10 15:00").headline


def test_an_empty_database_gives_a_report_that_says_so(works):
    report = works(FURNACE + CONVERTER).shift(AS_OF)

    assert report.headline == "BF1 no data; BOF1 no heats"
    assert "SIMULATED" not in report.text
    assert len(report.pages) == 1


def test_the_worst_shift_keeps_to_three_pages_and_names_its_misses(works, window):
    signals = {f"tag_{number}": f"Signal {number} " + "with a very long label " * 4 for number in range(8)}
    lines = "".join(f'{name} = {{ column = "{name}", label = "{label}" }}\n' for name, label in signals.items())
    plant = works(f"simulated = true\n[furnaces.BF1.signals]\n{lines}{CONVERTER}")
    hours = tight(plant.hours(END)).assign(coal_injection_t_h=np.linspace(44, 45, 216))
    plant.store("BF1", hours, AS_OF)
    message = "The furnace may run tight, and this message goes on at length. " * 8
    kinds = ("tight", "channelling", "high_pressure_drop", "reduced_wind")
    warnings = [(f"2024-05-10 {hour}:00", kind, 0.9, message) for hour in (10, 12, 14) for kind in kinds]
    model = plant.model("BF1", "2024-05-01", windows=[window("coal_injection_t_h", "Coal injection", 34, 40, "all")])
    plant.forecast("BF1", model, hours.index[-60:], warnings)
    taps = [str(time) for time in pd.date_range(end="2024-05-10 13:59", periods=120, freq="8min")]
    heats = [
        (f"H{number:03}", tap, "X65", 140 + 60 * (number % 3), "2024-05-10 14:01") for number, tap in enumerate(taps)
    ]
    plant.tap("BOF1", heats, AS_OF)
    model = plant.model("BOF1", "2024-05-01", windows=[window("end_temp_c", "End temperature", 1620, 1660)])
    plant.predict("BOF1", model, [(heat_id, tap, 150, 0.5) for heat_id, tap, *_ in heats])

    report = plant.shift(AS_OF)

    assert len(report.pages) == 3
    assert all("SIMULATED DATA" in page for page in report.pages)
    assert "analysed in the last 24 hours" in report.pages[0]
    assert "60 heats: 40 missed the P limit and 20 met it" in report.verdict
    assert "more not shown, among them H" in report.text
    assert "Over the P limit: H062 (X65) at 260 ppm against 150, H065 (X65) at 260" in report.pages[0]


def test_six_units_share_page_one_in_any_script(works):
    furnaces = [
        "一号高炉",
        "Доменная печь 2",
        "Furnace <b>three</b> $x_1$ with a name that is far too long for any heading",
    ]
    converters = ["一号转炉", "P₂O₅ ± °C", "BOF3"]
    body = "".join(f'[furnaces."{name}"]\n' for name in furnaces)
    plant = works(
        body + "".join(f'[converters."{name}".grades]\n"管线钢" = {{ p_max_pct = 0.015 }}\n' for name in converters)
    )
    for name in furnaces:
        plant.store(name, tight(plant.hours(END, days=3)), AS_OF)
    for name in converters:
        plant.tap(name, [("炉次1", "2024-05-10 08:00", "管线钢", 190, None)], AS_OF)

    report = plant.shift(AS_OF)

    for name in ["一号高炉", "Доменная печь 2", "Furnace <b>three</b> $x_1$", *converters, "管线钢"]:
        assert name in report.pages[0]
    assert report.pages[0].count("Heats tapped") == 3
    assert report.headline.endswith("more")
