import numpy as np
import pandas as pd

FURNACE = "[furnaces.BF1]\n"
CONVERTER = "[converters.BOF1.grades]\nX65 = { p_max_pct = 0.017, reversion_pct = 0.002 }\n"
END = "2024-05-10 14:00"
AS_OF = "2024-05-10 14:15"


def tight(hours):
    hours.iloc[-3:, 1] = 175.0
    return hours


def test_an_empty_database_gives_a_report_that_says_so(works):
    report = works(FURNACE + CONVERTER).shift(AS_OF)

    assert report.headline == "BF1 no data; BOF1 no heats"
    assert "SIMULATED" not in report.text
    assert len(report.pages) == 1


def test_a_quiet_shift_takes_two_pages(works):
    plant = works(FURNACE + CONVERTER)
    hours = plant.hours(END)
    plant.store("BF1", hours, AS_OF)
    plant.forecast("BF1", plant.model("BF1", "2024-05-01"), hours.index[-40:])
    taps = {f"H{n}": str(tap) for n, tap in enumerate(pd.date_range(end="2024-05-10 13:00", periods=30, freq="h"))}
    plant.tap("BOF1", [(heat_id, tap, "X65", 100, None) for heat_id, tap in taps.items()], AS_OF)
    plant.predict(
        "BOF1", plant.model("BOF1", "2024-05-01"), [(heat_id, tap, 104, 0.01) for heat_id, tap in taps.items()]
    )

    report = plant.shift(AS_OF)

    assert len(report.pages) == 2
    assert "BOF1, all heats: nine errors in ten are within ±4.0 ppm" in report.pages[1]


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
