"""How near P comes to the noise floor, and how often its 90% interval holds, on simulated shops with a known truth."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.heat_shops import CUT, LAWS, Shop, simulated_shop
from benchmarks.installation import Tables, progress
from models.common.contracts import silent
from models.phosphorus import system
from models.phosphorus.history import History
from models.phosphorus.recipe import Recipe
from models.phosphorus.regimes.clustering import choose_partition
from models.phosphorus.serving.fitting import analysed
from plant.config import Converter
from plant.records import Heats
from simulator.converter import ROUTES

UNIT = Converter(name="BOF")
ROUTE_OF_GRADE = dict(zip(ROUTES["grade"], ["MP", "MP", "LP", "LP", "ULP"], strict=True))
NEW_ROUTE_HEATS = 100
"""The first of a route that the model has not seen. In service, the nightly refit learns it meanwhile."""
DECAYS = (0.8, 0.9, 0.95, 0.98, 0.99)


def compare(seeds: int) -> Tables:
    """Returns the errors by shop, and the coverage by route over all shops. Development used other seeds."""
    scored = []
    for law in ("simulator", *LAWS):
        progress(f"scoring P on the shop {law!r}")
        for seed in range(seeds):
            shop = simulated_shop(law, seed)
            scored += [rows.assign(shop=law) for rows in scored_heats(shop, "MP" if seed % 2 else "ULP")]
    heats = pd.concat(scored)
    errors = heats[heats["case"] == "known"].groupby("shop", sort=False)
    mae = errors[["floor", "known_law", "tuyere"]].mean()
    return {
        "Simulated shops: MAE of P in ppm": mae.assign(
            gap=mae["tuyere"] - mae["floor"], heats=errors.size()
        ).reset_index(),
        "Simulated shops: the 90% interval of P": (
            heats.groupby(["case", "route"])["held"].agg(heats="size", held="mean").reset_index()
        ),
    }


def scored_heats(shop: Shop, new_route: str) -> Iterator[pd.DataFrame]:
    """Yields the later heats' absolute errors, and then those of a route that was not made before the cut."""
    inputs, actual_ppm = shop.heats.inputs, shop.heats.latest_p_ppm()
    route, later = inputs["grade"].map(ROUTE_OF_GRADE), inputs["tapped_at"] >= CUT
    for case, made in {"known": inputs, "new": inputs[later | (route != new_route)]}.items():
        rows = _predictions(replace(shop.heats, inputs=made)).set_axis(inputs.index[later])
        rows = rows.assign(
            case=case,
            route=route,
            floor=(actual_ppm - shop.true_ppm).abs(),
            known_law=(actual_ppm - _knowing_the_law(shop)).abs(),
            tuyere=(actual_ppm - rows["predicted"]).abs(),
            held=actual_ppm[later].between(rows["lower"], rows["upper"]),
        ).dropna(subset="tuyere")
        yield rows if case == "known" else rows[rows["route"] == new_route].head(NEW_ROUTE_HEATS)


def _predictions(heats: Heats) -> pd.DataFrame:
    """Of the usual recipe, fitted once before the cut. The search for a better one is left out."""
    earlier = heats.known_before(CUT)
    history = History(earlier, UNIT)
    _, cases, p_ppm = analysed(history, history.targets())
    partition, _ = choose_partition(cases, p_ppm, None)
    recipe = Recipe(core="pooled splines", corrected=True, partition=partition, choices={})
    return system.predict(system.train(earlier, UNIT, recipe.dump(), silent).model, heats, UNIT, CUT).rows


def _knowing_the_law(shop: Shop) -> pd.Series[float]:
    """P for someone who is told the law but not the drift, and follows that with the best moving average."""
    actual_ppm = shop.heats.latest_p_ppm()
    residuals = pd.Series(np.log(actual_ppm / shop.steady_ppm))
    guesses = [shop.steady_ppm * np.exp(residuals.ewm(alpha=1 - decay).mean().shift()) for decay in DECAYS]
    return pd.Series(min(guesses, key=lambda guess: (actual_ppm - guess).abs().mean()))
