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
