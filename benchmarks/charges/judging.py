"""Judges charges by what following them would truly cost, beside the best that someone who knows the truth can do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from benchmarks.charges.shops import KnownShop
from models.common.contracts import Floats
from models.phosphorus.features import columns_of, heat_features, slag_balance
from plant.config import Converter
from plant.entries import Grade
from plant.records import Heats

LATER_HEATS = 1000
MISS_PRICE = 4000.0
PRICES = {
    "lime": {"lime_kg": 0.12},
    "four": {"lime_kg": 0.12, "limestone_kg": 0.03, "dolomite_kg": 0.10, "ar_total_nm3": 0.9},
}
EDGES = [0.002, 0.998]


@dataclass(frozen=True)
class Case:
    """A shop with prices. Everyone learns from its earlier heats, and is judged on the later ones."""

    shop: KnownShop
    prices: dict[str, float]
    miss_price: float = MISS_PRICE

    @cached_property
    def unit(self) -> Converter:
        grades = {name: Grade(p_max_pct=limit / 10_000) for name, limit in self.shop.limits_ppm.items()}
        return Converter(name="BOF", grades=grades, prices=self.prices | {"miss": self.miss_price})

    @cached_property
    def history(self) -> Heats:
        rows = self.shop.heats
        labs = pd.DataFrame({"heat_id": rows["heat_id"], "known_at": rows["lab_at"], "p_ppm": rows["p_pct"] * 10_000})
        labs = labs.dropna().sort_values("known_at", ignore_index=True).assign(above=False)
        return Heats(rows.drop(columns=["lab_at", "p_pct"]), labs)

    @property
    def earlier(self) -> pd.DataFrame:
        return self.shop.heats.iloc[:-LATER_HEATS]

    @property
    def later(self) -> pd.DataFrame:
        return self.shop.heats.iloc[-LATER_HEATS:]

    @property
    def present(self) -> pd.DataFrame:
        return self.later[list(self.prices)]

    def cost(self, charges: pd.DataFrame) -> Floats:
        """Returns each heat's true expected cost."""
        return np.asarray(charges @ pd.Series(self.prices) + self.miss_price * self.shop.chance(charges))

    @cached_property
    def ranges(self) -> dict[str, Floats]:
        """For basicity and each control, the lowest and highest value that each later heat's grade has run."""
        seen = self.earlier.assign(basicity=heat_features(self.earlier, self.unit)["basicity"])
        seen = seen[seen["basicity"] < 3 * seen.groupby("grade")["basicity"].transform("median")]
        edges = seen.groupby("grade")[["basicity", *self.prices]].quantile(np.array(EDGES))
        return {name: edges[name].unstack().loc[self.later["grade"]].to_numpy().T for name in edges.columns}

    def beyond_practice(self, charges: pd.DataFrame) -> Floats:
        """Returns how far each charge's basicity is outside its grade's range."""
        signals = columns_of(self.later.loc[charges.index], list(self.unit.measured))
        basicity = slag_balance(signals | columns_of(charges, list(charges)), self.unit)["basicity"]
        low, high = self.ranges["basicity"][:, self.later.index.get_indexer(charges.index)]
        return np.asarray(np.maximum(np.maximum(low - basicity, basicity - high), 0))

    def least(self, chance: Callable[[pd.DataFrame], Floats]) -> pd.DataFrame:
        """Returns the later heats' charges of least cost, within the ranges of their grades."""
        low, high = np.stack([self.ranges[name] for name in self.prices], axis=2)[:, :, None]
        best, random, count = self.present.to_numpy()[:, None], np.random.default_rng(0), 10 * len(self.prices)
        for step in np.geomspace(0.4, 0.004, 16):
            cloud = random.standard_normal((count, len(self.prices))) * (np.arange(count) > 0)[:, None]
            tried = np.clip(best + step * (high - low) * cloud, low, high)
            charges = pd.DataFrame(np.concatenate(tried), self.later.index.repeat(count), list(self.prices))
            risk = chance(charges) + 10 * self.beyond_practice(charges)
            losses = tried @ np.array(list(self.prices.values())) + self.miss_price * risk.reshape(-1, count)
            best = tried[np.arange(len(tried)), losses.argmin(axis=1), None]
        return pd.DataFrame(best[:, 0], self.later.index, list(self.prices))

    @cached_property
    def best(self) -> pd.DataFrame:
        return self.least(self.shop.foreseen_chance)

    @cached_property
    def best_in_hindsight(self) -> pd.DataFrame:
        """For someone who also knows how much iron each blow will burn, in the shops where that is left to chance."""
        return self.least(self.shop.chance) if self.shop.foreseen_p_ppm else self.best

    def score(self, charges: pd.DataFrame) -> dict[str, float]:
        """Returns the share of the best possible saving, its part in materials, and the expected misses."""
        charges = charges.fillna(self.present)
        others = (self.present, self.best, self.best_in_hindsight)
        present, best, hindsight = (self.cost(other.loc[charges.index]).mean() for other in others)
        saving = present - self.cost(charges).mean()
        return {
            "share_of_best": saving / (present - best),
            "share_of_hindsight": saving / (present - hindsight),
            "materials_saved": ((self.present - charges) @ pd.Series(self.prices)).mean(),
            "misses_in_1000": 1000 * self.shop.chance(charges).mean(),
        }
