"""The search: regimes, the paper's steps for each, then all candidates on the same forward folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import config_context

from models.common.contracts import Findings, Json, Positions, Progress
from models.common.folds import forward_blocks
from models.common.promotion import Contest, contest
from models.phosphorus.findings import ChoiceOfK, FeatureOutcome, FeatureSelection, Rfecv, Screening
from models.phosphorus.history import History
from models.phosphorus.labels import labels
from models.phosphorus.paper.selection import Selection, select
from models.phosphorus.recipe import MOVING_AVERAGE, Choice, Recipe, forced
from models.phosphorus.regimes.clustering import choose_partition
from models.phosphorus.regimes.partition import Partition
from models.phosphorus.scores import hit_tolerance_ppm, metrics_table
from models.phosphorus.serving.fitting import MIN_BOOSTER_HEATS, MIN_MODEL_HEATS, RecipeFitter, analysed
from plant.config import Converter
from plant.records import Heats

FOLDS = 3
TEST_SHARE = 0.36
USUAL = "pooled splines + lab correction"
"""It follows drift and is light to run, so among so many candidates a lead within chance does not displace it."""


@dataclass(frozen=True)
class RecipeSearch:
    recipe: Json
    contest: Contest
    """On the absolute error in ppm."""
    incumbent: str | None
    """The name under which it competed."""
    candidates: pd.DataFrame
    findings: Findings


def search(heats: Heats, unit: Converter, record: Json | None, progress: Progress) -> RecipeSearch:
    """Returns the recipe that did best on forward folds, with every candidate's scores and the paper's steps.

    The incumbent, whose `record` is given, stays unless it is beaten.
    """
    history, incumbent = History(heats, unit), Recipe.load(record) if record else None
    rows, cases, p_ppm = analysed(history, history.targets())
    progress("Finding regimes")
    partition, choice_of_k = choose_partition(cases, p_ppm, incumbent.partition if incumbent else None)
    folds = history.testable(forward_blocks(rows, FOLDS, round(TEST_SHARE * len(rows))))
    fitters = [RecipeFitter(history, history.targets(block[0]), partition) for block in folds]

    # The paper's choices see only the heats before the first fold, so they compete on equal terms.
    selections = {}
    for segment, sample in (fitters[0].samples if fitters else {}).items():
        progress(f"Selecting features and models: {segment}")
        # Checking the same clean arrays and parameters again for each of some hundred small fits only takes time.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            selections[segment] = select(sample, forced(unit, "force_in"), hit_tolerance_ppm(segment, unit))
    choices = {segment: selection.choice for segment, selection in selections.items()}

    progress("Comparing candidates on later heats")
    candidates = {recipe.name: recipe for recipe in _candidates(partition, choices, len(rows))}
    holder = _enter_incumbent(candidates, incumbent, partition)
    actual_ppm = np.concatenate([np.empty(0), *(history.p_ppm()[block] for block in folds)])
    results = {name: _forward(recipe, fitters, folds) for name, recipe in candidates.items()}
    losses = {name: np.abs(result["predicted"].to_numpy(float) - actual_ppm) for name, result in results.items()}
    usual = None if contest(losses).leader in (holder, MOVING_AVERAGE) else USUAL
    outcome = contest(losses, [holder, usual])
    table = metrics_table(results, outcome.winner, actual_ppm, partition.names, unit)
    findings: Findings = {ChoiceOfK: choice_of_k, **_selection_findings(selections, unit)}
    return RecipeSearch(candidates[outcome.winner].dump(), outcome, holder, table, findings)


def _candidates(partition: Partition, choices: dict[str, Choice], heats: int) -> list[Recipe]:
    average = Recipe(core=MOVING_AVERAGE, partition=partition, choices=choices)
    splines = average.but(core="pooled splines")
    recipes = [average, *([splines.but(corrected=True), splines] if heats >= MIN_MODEL_HEATS else [])]
    if heats * (1 - TEST_SHARE) >= MIN_BOOSTER_HEATS:
        recipes.append(splines.but(corrected=True, boosted=True))
    if choices:
        papers = [average.but(core=core) for core in ("paper, global", "paper, by regime")[: len(choices)]]
        recipes += [*papers, papers[-1].but(corrected=True)]
    return recipes


def _enter_incumbent(candidates: dict[str, Recipe], incumbent: Recipe | None, partition: Partition) -> str | None:
    """The name under which the incumbent competes, on the regimes just found."""
    if incumbent is None:
        return None
    twin = candidates.get(incumbent.name)
    if twin and (not incumbent.core.startswith("paper") or twin.choices == incumbent.choices):
        return incumbent.name
    name = f"{incumbent.name} (incumbent)"
    candidates[name] = incumbent.but(partition=partition)
    return name


def _forward(recipe: Recipe, fitters: list[RecipeFitter], folds: list[Positions]) -> pd.DataFrame:
    regimes: list[int] = []
    p_ppm: list[float] = []
    for fitter, block in zip(fitters, folds, strict=True):
        estimates = fitter.fit(recipe).estimate_rows(fitter.history, block)
        regimes.extend(estimates.regime)
        p_ppm.extend(estimates.p_ppm)
    return pd.DataFrame({"segment": [recipe.partition.names[at] for at in regimes], "predicted": p_ppm})


def _selection_findings(selections: dict[str, Selection], unit: Converter) -> Findings:
    label, forced_in = labels(unit), forced(unit, "force_in")
    features, rfecv, screening = [], [], []
    for segment, each in selections.items():
        outcomes: dict[FeatureOutcome, list[str]] = {
            "forced in": [name for name in each.choice.features if name in forced_in],
            "selected": [name for name in each.choice.features if name not in forced_in],
            "correlated": each.pruned,
            "eliminated": each.eliminated,
            "forced out": sorted(set(unit.force_out)),
        }
        features += [
            FeatureSelection(segment, name, label.get(name, name), name in each.choice.features, outcome)
            for outcome, names in outcomes.items()
            for name in names
        ]
        rfecv += [Rfecv(segment, count, rmse) for count, rmse in each.rfecv.items()]
        screening += [Screening(segment, *key, scores.rmse, scores.mae) for key, scores in each.screening.items()]
    return {
        FeatureSelection: FeatureSelection.table(features),
        Rfecv: Rfecv.table(rfecv),
        Screening: Screening.table(screening),
    }
