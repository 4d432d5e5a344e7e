"""The advised charge beside present practice, the windows and an optimiser on LightGBM, where the truth is known."""

import time

import pandas as pd

from benchmarks.charges import rivals
from benchmarks.charges.judging import PRICES, Case
from benchmarks.charges.shops import SHOPS
from benchmarks.installation import Tables

FIRST_SEED = 101
"""The method was developed on seeds below this."""
WAYS = {
    "tuyere": rivals.tuyere,
    "tuyere, no miss price": rivals.tuyere_without_miss_price,
    "windows": rivals.windows,
    "SciPy on LightGBM": rivals.scipy_on_lightgbm,
}


def compare(seeds: int) -> Tables:
    """Returns each way's saving and misses on 1,000 later heats, as means over the seeds."""
    rows = []
    for name, make in SHOPS.items():
        for seed in range(FIRST_SEED, FIRST_SEED + seeds):
            shop = make(seed)
            planner = rivals.champion(Case(shop, PRICES["lime"]))
            for priced, prices in PRICES.items():
                case = Case(shop, prices)
                labels = {"priced": priced, "shop": name}
                rows += [labels | {"way": "present practice"} | case.score(case.present)]
                rows += [labels | {"way": "best possible"} | case.score(case.best)]
                for way, advise in WAYS.items():
                    started = time.process_time()
                    charges = advise(case, planner)
                    rows.append(labels | {"way": way, "cpu_s": time.process_time() - started} | case.score(charges))
    results = pd.DataFrame(rows)
    ours = results[results["way"] == "tuyere"].groupby(["priced", "shop"], sort=False)[
        ["share_of_best", "share_of_hindsight"]
    ]
    titles = {
        "share_of_best": "Share of the best possible saving",
        "materials_saved": "Materials saved a heat",
        "misses_in_1000": "Expected misses in 1,000 heats",
        "cpu_s": "CPU seconds to learn and advise",
    }
    tables = {
        f"{title} (simulated)": results.pivot_table(figure, ["priced", "shop"], "way", sort=False).reset_index()
        for figure, title in titles.items()
    }
    return tables | {"tuyere's shares over the seeds": ours.agg(["min", "mean", "max"]).reset_index()}
