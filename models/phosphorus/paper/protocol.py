"""The paper's own protocol, for comparison only: cleaning before a random split flatters every score here."""

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.decomposition import PCA

from models.common.contracts import SEED, Findings, Json, Mask, Progress
from models.common.findings import PaperProtocol
from models.common.metrics import Scores, score
from models.phosphorus.findings import RegimeMap, Stability
from models.phosphorus.history import History
from models.phosphorus.paper.families import GRIDS
from models.phosphorus.paper.segments import Sample, fit_segment
from models.phosphorus.recipe import GLOBAL, Choice, Recipe, forced
from models.phosphorus.regimes.partition import ALL
from models.phosphorus.scores import hit_tolerance_ppm
from models.phosphorus.serving.fitting import RecipeFitter
from plant.config import Converter
from plant.records import Heats

PROTOCOL = "paper: cleaned, then split 80/20 at random"
SPLITS = 30
STABILITY_HEATS = 2400
"""The latest, shared out among the regimes."""
MAP_HEATS = 3000


def study(heats: Heats, unit: Converter, record: Json, progress: Progress) -> Findings:
    """Returns the scores of one random split, their stability over many, and the map of the regimes."""
    history, recipe = History(heats, unit), Recipe.load(record)
    fitter = RecipeFitter(history, history.targets(), recipe.partition)
    cleaned = {name: each.without_outliers() for name, each in fitter.samples.items() if name in recipe.choices}
    regimes = {name: each for name, each in cleaned.items() if name != GLOBAL} or cleaned
    progress("Running the paper's protocol")
    protocol = _protocol(regimes, recipe.choices, unit)
    progress(f"Repeating it over {SPLITS} splits")
    latest = {name: sample.take(slice(-STABILITY_HEATS // len(regimes), None)) for name, sample in regimes.items()}
    stability = [row for name in regimes for row in _stability(name, latest[name], recipe.choices[name], unit)]
    return {
        RegimeMap: _regime_map(fitter, recipe.partition.names),
        PaperProtocol: PaperProtocol.table(protocol),
        Stability: Stability.table(stability),
    }


def _protocol(regimes: dict[str, Sample], choices: dict[str, Choice], unit: Converter) -> list[PaperProtocol]:
    """Each regime's chosen model and the three tuned families, beside the global model on the same test heats."""
    held = {name: _held_out(len(sample), SEED) for name, sample in regimes.items()}
    training = {name: sample.take(~held[name]) for name, sample in regimes.items()}
    rows = []
    for name, sample in regimes.items():
        chosen, own = choices[name], training[name]
        runs = {f"{chosen.family} (chosen)": (chosen, own)}
        runs |= {family: (chosen.but(family=family, parameters={}), own) for family in GRIDS if family != chosen.family}
        if name != GLOBAL:
            values, p_ppm = zip(*((each.values, each.p_ppm) for each in training.values()), strict=True)
            runs[f"global {choices[GLOBAL].family}"] = (choices[GLOBAL], Sample(pd.concat(values), np.hstack(p_ppm)))
        for candidate, (choice, learned) in runs.items():
            scores = _score(choice, learned, sample.take(held[name]), name, unit)
            figures = scores.rows, scores.rmse, scores.mae, scores.r2, scores.hit_rate
            rows.append(PaperProtocol(PROTOCOL, _segment(name), candidate, *figures))
    return rows


def _stability(name: str, sample: Sample, choice: Choice, unit: Converter) -> list[Stability]:
    splits = (_held_out(len(sample), SEED + split) for split in range(SPLITS))
    scores = pd.DataFrame([_score(choice, sample.take(~held), sample.take(held), name, unit) for held in splits])
    rows = []
    for metric in ("rmse", "mae", "hit_rate"):
        values = scores[metric]
        mean, margin = values.mean(), stats.t.ppf(0.975, SPLITS - 1) * values.std() / np.sqrt(SPLITS)
        figures = mean, values.std(), values.min(), values.max(), mean - margin, mean + margin
        rows.append(Stability(_segment(name), metric, *figures))
    return rows


def _score(choice: Choice, training: Sample, test: Sample, regime: str, unit: Converter) -> Scores:
    segment, fitted = fit_segment(choice, training, forced(unit, "force_in"))
    predicted_ppm = segment.predict_ppm(fitted, test.values)
    return score(test.p_ppm, predicted_ppm, tolerance=hit_tolerance_ppm(_segment(regime), unit))


def _held_out(count: int, seed: int) -> Mask:
    return np.random.default_rng(seed).permutation(count) < count / 5


def _segment(name: str) -> str:
    return ALL if name == GLOBAL else name


def _regime_map(fitter: RecipeFitter, names: list[str]) -> pd.DataFrame:
    heats = fitter.heats.kernel_inputs[np.arange(0, len(fitter.rows), -(-len(fitter.rows) // MAP_HEATS))]
    if min(heats.scaled.shape) < 2:
        return RegimeMap.table([])
    x, y = PCA(2, random_state=SEED).fit_transform(heats.scaled).T
    return RegimeMap.table(list(map(RegimeMap, x, y, np.array(names)[heats.regime], strict=True)))
