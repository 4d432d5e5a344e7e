from dataclasses import dataclass

import pandas as pd
import pytest

from models.common.contracts import Training, silent
from models.phosphorus import system
from models.phosphorus.searching import RecipeSearch
from plant.config import Converter
from plant.entries import Grade
from plant.records import Heats
from simulator.converter import simulate_converter

START = pd.Timestamp("2024-01-01", tz="UTC")


@dataclass(frozen=True)
class Shop:
    """A simulated converter, searched and trained on what was known before `cut`."""

    heats: Heats
    unit: Converter
    cut: pd.Timestamp
    search: RecipeSearch
    training: Training

    @property
    def past(self):
        return self.heats.known_before(self.cut)

    def predict(self, heats=None, since=None, unit=None):
        return system.predict(self.training.model, heats or self.heats, unit or self.unit, since or self.cut)


@pytest.fixture(scope="session")
def shop():
    rows = simulate_converter(START, START + pd.Timedelta(days=130), seed=2).reset_index(drop=True)
    labs = pd.DataFrame({"heat_id": rows["heat_id"], "known_at": rows["lab_at"], "p_ppm": rows["p_pct"] * 10_000})
    heats = Heats(rows.drop(columns=["lab_at", "p_pct"]), labs.dropna().sort_values("known_at", ignore_index=True))
    unit = Converter(name="BOF", grades={"default": Grade(p_max_pct=0.018, reversion_pct=0.002)})
    cut = START + pd.Timedelta(days=75)
    search = system.search(heats.known_before(cut), unit, None, silent)
    # The recipe with every stage, whichever won, so that the tests reach them all.
    recipe = search.recipe | {"core": "pooled splines", "corrected": True, "boosted": True}
    return Shop(heats, unit, cut, search, system.train(heats.known_before(cut), unit, recipe, silent))
