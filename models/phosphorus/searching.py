"""The search: regimes, the paper's steps for each, then all candidates on the same forward folds."""

from dataclasses import replace

import numpy as np
import pandas as pd

from models.common.contracts import Findings, Floats, Positions, Progress, Search
from models.common.promotion import beats
from models.phosphorus.history import History
from models.phosphorus.labels import labels
from models.phosphorus.paper.selection import Selection, select
from models.phosphorus.recipe import Choice, Recipe, forced, usable_features
from models.phosphorus.regimes.clustering import choose_partition
from models.phosphorus.regimes.partition import Partition, hit_tolerance_ppm
from models.phosphorus.scores import MOVING_AVERAGE, metrics_table
from models.phosphorus.serving.fitting import MIN_BOOSTER_HEATS, MIN_MODEL_HEATS, Fitter, analysed_rows
from plant.config import Converter

FOLDS = 3
TEST_SHARE = 0.36
USUAL = "pooled splines + lab correction"


def search(history: History, incumbent: Recipe | None, progress: Progress) -> Search:
    unit, targets_ppm = history.unit, history.targets()
    rows = analysed_rows(history, targets_ppm)
    progress("Finding regimes")
    cases = history.cases(rows)
    cases = replace(cases, features=usable_features(cases.features, unit))
    partition, choice_of_k = choose_partition(cases, targets_ppm[rows], incumbent.partition if incumbent else None)
    folds = history.forward_blocks(rows, FOLDS, TEST_SHARE)
    fitters = [Fitter(history, history.targets(block[0]), partition) for block in folds]

    # The paper's choices see only the heats before the first fold, so they compete on equal terms.
    selections = {}
    for segment, sample in (fitters[0].samples if fitters else {}).items():
        progress(f"Selecting features and models: {segment}")
        selections[segment] = select(sample, forced(unit, "force_in"), hit_tolerance_ppm(segment, unit))
    choices = {segment: selection.choice for segment, selection in selections.items()}

    progress("Comparing candidates on later heats")
    candidates = {recipe.name: recipe for recipe in _candidates(partition, choices, len(rows))}
    holder = _enter_incumbent(candidates, incumbent, partition)
    actual_ppm = np.concatenate([np.empty(0), *(history.p_ppm()[block] for block in folds)])
    results = {name: _forward(recipe, fitters, folds) for name, recipe in candidates.items()}
    losses = {name: np.abs(result["predicted_ppm"].to_numpy(float) - actual_ppm) for name, result in results.items()}
    winner, reason = _decide(losses, holder)
    tables = [
        metrics_table(name, name == winner, result, actual_ppm, partition.names, unit)
        for name, result in results.items()
    ]
    findings = {"choice_of_k": choice_of_k} | _selection_findings(selections, unit)
    return Search(candidates[winner].to_json(), reason, pd.concat(tables, ignore_index=True), findings)


def _candidates(partition: Partition, choices: dict[str, Choice], heats: int) -> list[Recipe]:
    average = Recipe(core="moving average", partition=partition, choices=choices)
    variants: list[dict[str, object]] = []
    if heats >= MIN_MODEL_HEATS:
        variants += [{"core": "pooled splines", "corrected": True}, {"core": "pooled splines"}]
    if heats * (1 - TEST_SHARE) >= MIN_BOOSTER_HEATS:
        variants += [{"core": "pooled splines", "corrected": True, "boosted": True}]
    if choices:
        variants += [{"core": "paper, global"}]
        variants += [{"core": "paper, by regime"}] * (len(choices) > 1)
        variants += [variants[-1] | {"corrected": True}]
    return [average, *(average.model_copy(update=variant) for variant in variants)]


def _enter_incumbent(candidates: dict[str, Recipe], incumbent: Recipe | None, partition: Partition) -> str | None:
    """The name under which the incumbent competes, on the regimes just found."""
    if incumbent is None:
        return None
    twin = candidates.get(incumbent.name)
    if twin and (not incumbent.core.startswith("paper") or twin.choices == incumbent.choices):
        return incumbent.name
    name = f"{incumbent.name} (incumbent)"
    candidates[name] = incumbent.model_copy(update={"partition": partition})
    return name


def _forward(recipe: Recipe, fitters: list[Fitter], folds: list[Positions]) -> pd.DataFrame:
    regimes: list[int] = []
    p_ppm: list[float] = []
    for fitter, block in zip(fitters, folds, strict=True):
        estimates = fitter.fit(recipe).estimate_rows(fitter.history, block)
        regimes.extend(estimates.regime)
        p_ppm.extend(estimates.p_ppm)
    return pd.DataFrame({"regime": [recipe.partition.names[at] for at in regimes], "predicted_ppm": p_ppm})


def _decide(losses: dict[str, Floats], holder: str | None) -> tuple[str, str]:
    """The lowest mean absolute error wins, but a lead within chance does not displace the incumbent.

    Nor, among so many candidates, does it displace the usual model, which follows drift and is light to run.
    """
    heats = len(next(iter(losses.values())))
    if not heats:
        return holder or MOVING_AVERAGE, "There are too few heats with a lab result to compare candidates."
    mae_ppm = {name: float(loss.mean()) for name, loss in losses.items()}
    best = min(mae_ppm, key=lambda name: mae_ppm[name])
    defenders = {"incumbent": holder, "usual model": None if best in (holder, MOVING_AVERAGE) else USUAL}
    for role, name in defenders.items():
        if name is not None and name in losses and name != best and not beats(losses[best], losses[name]):
            return name, (
                f"The {role}, {name}, serves: its mean error of {mae_ppm[name]:.2f} ppm on {heats} later heats is "
                f"not clearly beaten by the {mae_ppm[best]:.2f} ppm of {best}."
            )
    return best, f"The lowest mean error on {heats} later heats, {mae_ppm[best]:.2f} ppm, is that of {best}."


def _selection_findings(selections: dict[str, Selection], unit: Converter) -> Findings:
    label, forced_in, forced_out = labels(unit), forced(unit, "force_in"), sorted(set(unit.force_out))
    features, rfecv, screening = [], [], []
    for segment, selection in selections.items():
        for name in selection.choice.features:
            features.append((segment, name, label[name], True, "forced in" if name in forced_in else "selected"))
        for name, reason in (selection.dropped | dict.fromkeys(forced_out, "forced out")).items():
            features.append((segment, name, label.get(name, name), False, reason))
        rfecv += [(segment, count, rmse) for count, rmse in selection.rfecv.items()]
        screening += [(segment, family, each.rmse, each.mae, tuned) for family, tuned, each in selection.screening]
    return {
        "feature_selection": pd.DataFrame(features, columns=["segment", "signal", "label", "kept", "reason"]),
        "rfecv": pd.DataFrame(rfecv, columns=["segment", "features", "rmse"]),
        "screening": pd.DataFrame(screening, columns=["segment", "family", "rmse", "mae", "tuned"]),
    }
