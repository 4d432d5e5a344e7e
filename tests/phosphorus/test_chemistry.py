import pytest

from models.phosphorus.chemistry import EXPECTED, MECHANISMS
from templates.sentences import say


def note(feature):
    return say("converter.against_chemistry", mechanism=MECHANISMS[feature], expected=EXPECTED[feature])


@pytest.mark.parametrize(
    ("feature", "ending"),
    [
        ("binary_basicity", "higher P here, but CaO binds P in the slag."),
        ("sio2_pct", "lower P here, but silica ties up CaO."),
    ],
)
def test_an_effect_against_chemistry_is_explained(feature, ending):
    assert note(feature) == f"Against chemistry: more goes with {ending}"


def test_each_mechanism_has_an_explanation_of_its_own():
    assert len(set(map(note, EXPECTED))) == len(set(MECHANISMS.values()))
