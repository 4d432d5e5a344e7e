from collections import Counter

import numpy as np
import pytest

from models.phosphorus.chemistry import EXPECTED
from models.phosphorus.serving.reasons import CAUSES
from models.phosphorus.serving.suspects import suspect_values
from plant.records import Heats
from tasks.heat_words import worded


def test_every_reason_agrees_with_its_value_its_effect_and_the_chemistry(shop):
    rows = shop.training.validation.rows
    named = [reason for reasons in rows["reasons"] for reason in reasons if reason.usual is not None]
    assert len(named) > len(rows)
    for reason in named:
        if "limestone" not in reason.name:
            assert (reason.value - reason.usual) * reason.effect_ppm * EXPECTED.get(reason.name, 0) >= 0
    for reasons in rows["reasons"]:
        assert max(Counter(CAUSES.get(reason.name, reason.name) for reason in reasons).values(), default=1) == 1


@pytest.mark.parametrize(
    ("signal", "factor", "expected", "absent"),
    [
        ("lime_kg", 0.3, "Raised by low ", "Suspect"),
        ("lime_kg", 10, "Suspect lime ", "basicity"),
        ("hot_metal_p_pct", 1.25, "high hot-metal P ", "low hot-metal P"),
    ],
)
def test_a_reason_names_what_was_changed(shop, signal, factor, expected, absent):
    inputs = shop.heats.inputs.tail(150).copy()
    usual = shop.past.inputs.groupby("grade").median(numeric_only=True).loc[inputs["grade"].iloc[-1]].drop("age")
    inputs.loc[inputs.index[-1], usual.index] = usual.mask(usual.index == signal, factor * usual)
    rows = shop.predict(Heats(inputs, shop.heats.labs), inputs["tapped_at"].iloc[-1]).rows
    (text,) = worded(rows["reasons"], shop.unit)
    assert expected in text
    assert absent not in text


@pytest.mark.parametrize("with_model", [True, False])
def test_the_mistyped_value_alone_is_suspect(shop, with_model):
    inputs = shop.past.inputs.tail(600).reset_index(drop=True)
    inputs.loc[10, "lime_kg"], inputs.loc[20, "steel_t"] = 58_570, 20
    inputs.loc[590:, "age"] = np.arange(1.0, 11)
    found = suspect_values(inputs, shop.unit, shop.training.model.state if with_model else None)
    assert found.loc[10].dropna().to_dict() == {"lime_kg": 58_570}
    assert found.loc[20].dropna().to_dict() == {"steel_t": 20}
    assert np.isfinite(found).any(axis=1).sum() < 6
