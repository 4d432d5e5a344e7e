from datetime import UTC, datetime

import pytest

from plant.errors import PlantFileError
from plant.loading import load_plant, parse_plant

TOP = 'name = "Works"\ntimezone = "Europe/Berlin"\n'
FURNACE = TOP + "[furnaces.BF1]\n"
CONVERTER = TOP + "[converters.BOF1]\n"

MISTAKES = {
    "no time zone": ('name = "x"\n[furnaces.BF1]', ["timezone", "Europe/Berlin"]),
    "misspelt time zone": ('name = "x"\ntimezone = "Europe/Berln"', ["timezone", "Did you mean 'Europe/Berlin'"]),
    "no name": ('timezone = "UTC"\n[furnaces.BF1]', ["name: is required"]),
    "no unit": (TOP, ["no unit", "[furnaces.BF1]"]),
    "misspelt key": (CONVERTER + "lab_delay = 20", ["converters.BOF1.lab_delay", "lab_delay_min"]),
    "key under the wrong heading": (FURNACE + 'shifts = { A = "06:00" }', ["furnaces.BF1.shifts", "Move it"]),
    "bad shift time": (TOP + 'shifts = { A = "25:00" }\n[furnaces.BF1]', ["shifts.A", '"06:00"']),
    "equal shift times": (TOP + 'shifts = { A = "06:00", B = "06:00" }\n[furnaces.BF1]', ["same time"]),
    "reversed band": (FURNACE + "band = { low = 20, high = 10 }", ["furnaces.BF1.band", "low must be below"]),
    "limit in ppm": (CONVERTER + "grades.X70 = { p_max_pct = 120 }", ["grades.X70.p_max_pct", "0.2"]),
    "limit on no signal": (CONVERTER + "limits.end_temp = { low = 1600 }", ["limits.end_temp", "end_temp_c"]),
    "tolerance of no regime": (CONVERTER + "hit_tolerance_ppm.ulp = 3", ["hit_tolerance_ppm.ulp", "ULP"]),
    "flux over the whole": (CONVERTER + "fluxes.lime = { cao_pct = 90, mgo_pct = 20 }", ["fluxes.lime", "100"]),
    "column used twice": (FURNACE + 'signals = { a = "x", b = "x" }', ["signals", "'x'", "Keep one"]),
    "unknown unit": (FURNACE + 'signals.top_pressure_kpa = { column = "p", unit = "kg" }', ["top_pressure_kpa", "kPa"]),
    "reserved signal name": (FURNACE + 'signals.state = "s"', ["signals.state", "Rename"]),
    "two units of one name": (FURNACE + "[converters.BF1]", ["converters.BF1", "Rename"]),
    "bad address": (FURNACE + '[email]\nadministrators = ["a@b\\nBcc: c@d"]', ["email.administrators.0"]),
    "recipient of no unit": (FURNACE + '[email]\nrecipients = [{ address = "a@b", units = ["BF9"] }]', ["BF9", "BF1"]),
    "exclusion without reason": (FURNACE + "exclusions = [{ start = 2024-01-01, end = 2024-01-02 }]", ["reason"]),
    "bad event time": (FURNACE + 'events = [{ at = "1.2.24", kind = "reline" }]', ["events.at", "2024-03-31"]),
    "negative price": (CONVERTER + "prices.lime_kg = -1", ["prices.lime_kg", "0"]),
    "endless price": (CONVERTER + "prices.miss = inf", ["prices.miss", "finite"]),
    "misspelt price": (CONVERTER + "prices.lime = 1", ["prices.lime", "lime_kg"]),
    "price of no control": (CONVERTER + "prices.age = 1", ["prices.age", "control = true"]),
    "grade's limit on no signal": (CONVERTER + "grades.X70.limits.basic.low = 3", ["X70.limits.basic", "basicity"]),
    "limits with no room": (CONVERTER + "limits.basicity.high = 3\ngrades.A.limits.basicity.low = 4", ["no room"]),
    "trial of no signal": (
        CONVERTER + 'trials = [{ name = "a", start = 2025-01-01, changes = ["lime"] }]',
        ["lime_kg"],
    ),
    "furnace trial by grade": (FURNACE + 'trials = [{ name = "a", start = 2025-01-01, grades = ["A"] }]', ["grades"]),
    "category that is a number": (CONVERTER + 'signals.age = { column = "a", category = true }', ["age.category"]),
    "not TOML": ("name = Works", ["not valid TOML", "line 1"]),
}


@pytest.mark.parametrize(("text", "expected"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_names_its_key_and_remedy(text, expected):
    with pytest.raises(PlantFileError) as raised:
        parse_plant(text)
    assert [part for part in expected if part not in str(raised.value)] == []


def test_a_file_saved_by_notepad_loads_with_times_in_plant_time(tmp_path):
    text = FURNACE + 'events = [{ at = 2024-07-01 14:00:00, kind = "reline", note = "炉" }]\n'
    (tmp_path / "plant.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    [event] = load_plant(tmp_path / "plant.toml").unit("BF1").events
    assert (event.at, event.note) == (datetime(2024, 7, 1, 12, tzinfo=UTC), "炉")


def test_the_turndown_limit_is_the_specification_less_reversion():
    grades = "grades = { X70 = { p_max_pct = 0.012, reversion_pct = 0.002 }, default = { p_max_pct = 0.03 } }"
    converter = parse_plant(CONVERTER + grades).unit("BOF1")
    assert [converter.turndown_limit_ppm(grade) for grade in ("X70", "other", "")] == [100, 300, 300]


def test_a_grade_has_one_spelling_and_its_own_limits_over_the_converters():
    converter = parse_plant(
        CONVERTER
        + """limits = { basicity = { low = 2.5, high = 5 }, mgo_pct.low = 7 }
        grades = { x70.limits.basicity.low = 3.5, 42CrMo4.p_max_pct = 0.02, default.p_max_pct = 0.03 }
        trials = [{ name = "Less lime", start = 2025-07-01, grades = ["x70 "], heats = [41001] }]"""
    ).unit("BOF1")
    assert [converter.grade_name(text) for text in ("X70 ", "ｘ７０", "42CRMO4", "q235b")] == [
        "X70",
        "X70",
        "42CrMo4",
        "Q235B",
    ]
    assert [converter.turndown_limit_ppm(grade) for grade in ("x70", "42crmo4")] == [300, 200]
    assert [tuple(converter.limits_for(grade)["basicity"].model_dump().values()) for grade in ("X70", "B")] == [
        (3.5, 5),
        (2.5, 5),
    ]
    [trial] = converter.trials
    assert (trial.start, trial.grades, trial.heats) == (datetime(2025, 6, 30, 22, tzinfo=UTC), ("X70",), ("41001",))


def test_a_plant_declares_its_own_categories_and_ranges_and_may_keep_a_known_name_for_a_number():
    signals = """[converters.BOF1.signals]
    crew = "Team"
    lance = { column = "Lance height", unit = "m", low = 0, high = 4 }
    supplier = { column = "Lime from", category = true }"""
    converter = parse_plant(TOP + signals).unit("BOF1")
    assert converter.categories == ("crew", "vessel", "supplier")
    assert converter.measured["lance"].possible == (0, 4)
    assert not converter.measured.keys() & set(converter.categories)
