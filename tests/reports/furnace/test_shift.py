import numpy as np
import pytest

FURNACE = "[furnaces.BF1]\n"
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


def dead(hours):
    hours.iloc[-20:] = hours.iloc[-21].to_numpy()
    return hours


FURNACE_CASES = {
    "dead feed": (dead, "BF1 dead feed", ["dead feed, with every tag frozen, for the whole shift", "feed was dead"]),
    "steady": (
        lambda hours: hours,
        "BF1 in band",
        ["25.00 for 18:00 (90%: 24.80 to 25.20), and no warning stood at handover"],
    ),
    "tight": (tight, "BF1 tight 3 h", ["ran tight for 3 h and was in band for 5 h", "Tight at handover"]),
    "stopped": (stopped, "BF1 stopped", ["stopped for the whole shift", "no forecast: the furnace was off blast"]),
    "stale feed": (
        lambda hours: hours.iloc[:-5],
        "BF1 no data 5 h, no forecast",
        ["latest reading is from 10 May 2024 09:00", "no forecast: readings were missing"],
    ),
    "no data for days": (lambda hours: hours.iloc[:-100], "BF1 no data", ["no readings for the whole shift"]),
    "frozen sensor": (frozen, "BF1 in band", ["Check the instruments: top temperature (frozen from 10 May 03:00)"]),
}


@pytest.mark.parametrize(("change", "headline", "phrases"), FURNACE_CASES.values(), ids=FURNACE_CASES)
def test_page_one_says_how_the_furnace_ran(works, change, headline, phrases):
    plant = works(FURNACE)
    hours = change(plant.hours(END))
    plant.store("BF1", hours, AS_OF)
    running = hours.index[(hours["blast_flow_nm3_min"] > 0) & ~hours.duplicated()]
    plant.forecast("BF1", plant.model("BF1", "2024-05-01"), running[-15:])

    report = plant.shift(AS_OF)

    assert report.headline == headline
    assert [phrase for phrase in phrases if phrase not in report.pages[0]] == []
    assert ("no warning stood" in report.verdict) == ("no forecast" not in report.verdict)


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


def test_a_late_report_says_what_stood_at_handover_and_what_stands_now(works):
    plant = works(FURNACE)
    hours = plant.hours("2024-05-10 16:00")
    plant.store("BF1", hours, "2024-05-10 16:05")
    warning = ("2024-05-10 16:00", "tight", 0.81, "The furnace may run tight.")
    plant.forecast("BF1", plant.model("BF1", "2024-05-01"), hours.index[-15:], [warning])

    report = plant.shift("2024-05-10 16:31")

    assert "no warning stood at handover" in report.verdict
    assert "At the time of writing (16:31), a warning stands: risk of running tight (81%)" in report.verdict
    assert report.headline == "BF1 in band, now risk of running tight"
    assert "What to do at the time of writing (16:31) Because of Check Risk of running tight Check the" in report.text


def test_an_upset_is_shown_with_the_signal_that_moved_first_and_its_warning(works):
    plant = works(FURNACE)
    hours = plant.hours(END)
    hours["top_temp_c"], hours["flame_temp_c"] = (level + np.cos(np.arange(len(hours))) for level in (187, 2200))
    hours.iloc[-7:-3, 2] = [230, 260, 303, 280]
    hours.iloc[-4, 3] = 2100
    hours.iloc[-3, 1] = 200.0
    plant.store("BF1", hours, AS_OF)
    plant.forecast("BF1", plant.model("BF1", "2024-05-01"), hours.index[-40:], [("2024-05-10 10:00", "tight", 0.3, "")])

    for report in (plant.shift(AS_OF), plant.month("2024-06-01 07:00")):
        assert "Upset: tight 1 h; the index went 20% below the middle of its band" in report.text
        assert (
            "A warning came at 10:00: risk of running tight. From 08:00, top temperature rose from 186" in report.text
        )
        assert "to 303 °C (usually 186 to 188). From 11:00, flame temperature fell" in report.text
    assert "Warnings caught 1 of 1 excursion" in report.text
