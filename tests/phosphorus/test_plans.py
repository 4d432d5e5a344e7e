import pytest

from plant.config import Converter, Furnace
from plant.errors import InputError
from tasks.plans import file_among, known_spelling, parse_plans

UNIT = Converter(name="BOF", signals={"石灰 [kg], <5>": "own"})


@pytest.mark.parametrize("separator", [" ", ",", ", ", ";", " ; ", "\n", "\r\n", "\t", "，"])
def test_no_separator_is_swallowed_into_a_grade(separator):
    plans = parse_plans(UNIT, separator.join(["grade=X7Ni9", "lime_kg=12000", "Ore_kg = +50", "heat=H1", ""]))
    assert plans.values.to_dict("records") == [{"grade": "X7Ni9", "lime_kg": 12_000}]
    assert (plans.changes, plans.start_heat) == ({"ore_kg": 50}, "H1")


@pytest.mark.parametrize(
    ("settings", "values", "changes"),
    [
        ("grade=API 5L X70 lime_kg=-500", {"grade": "API 5L X70"}, {"lime_kg": -500}),
        ("crew=B 石灰 [kg], <5>==-1.5", {"crew": "B", "石灰 [kg], <5>": -1.5}, {}),
        ({"石灰 [kg], <5>": -2, "lime_kg": "+5", "ore_kg": "", "age": None}, {"石灰 [kg], <5>": -2}, {"lime_kg": 5}),
    ],
)
def test_a_sign_in_text_means_a_change(settings, values, changes):
    plans = parse_plans(UNIT, settings)
    assert (plans.values.iloc[0].to_dict(), plans.changes) == (values, changes)


@pytest.mark.parametrize(
    ("unit", "settings", "message"),
    [
        (UNIT, "lime_kg=8,000", "'8,000' is not a number"),
        (UNIT, "lime_kg=8 t", "'8 t' is not a number"),
        (UNIT, "lime_kg=nan", "not a number"),
        (UNIT, "lime_kg= ore_kg=1", "lime_kg has no value"),
        (UNIT, "X70 lime_kg=1", "'X70' is not a setting"),
        (UNIT, "lime_kg=1 lime_kg=+2", "set twice"),
        (UNIT, "lyme_kg=1", "Did you mean 'lime_kg'"),
        (UNIT, "p_pct=0.01", "no input 'p_pct'"),
        (UNIT, " ", "Say what to try"),
        (Furnace(name="BF"), "grade=X70", "no input 'grade'"),
    ],
)
def test_what_could_be_misread_is_refused(unit, settings, message):
    with pytest.raises(InputError, match=message):
        parse_plans(unit, settings)


def test_a_grade_is_matched_in_any_case_and_a_misspelt_one_refused():
    assert known_spelling("grade", " x7ni9", ["X70", "X7Ni9", ""]) == "X7Ni9"
    with pytest.raises(InputError, match=r"Did you mean 'X70'\? Those on record: X70 and X7Ni9"):
        known_spelling("grade", "x700", ["X70", "X7Ni9", ""])


def test_a_file_is_told_from_the_words_of_a_setting():
    settings, file = file_among(["grade=API", "5L", "lime_kg", "=", "1.5", "plans.csv"])
    assert (settings, file.name) == ("grade=API 5L lime_kg = 1.5", "plans.csv")
