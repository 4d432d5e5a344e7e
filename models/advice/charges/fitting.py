"""Learns the controls' effects on log P, in a way that holds under feedback and drift.

The shared estimator takes drift, the recent past and every other signal out of both log P and the shapes of the curves.
The shapes' weights are then a Bayesian ridge on what is left. Bends, and differences between grades and hot metals,
each have a prior variance learned from the data, so that they appear only where there is evidence for them.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from models.advice import effects
from models.advice.charges.controls import FEWEST_HEATS, GAS_PARTNER, control_prices, outcomes_of_blow, settable
from models.advice.charges.model import ChargeModel, GradeModel
from models.advice.charges.practice import EDGE_SHARE, GradePractice
from models.advice.charges.response import BASICITY_SHAPES, SHAPES_A_CONTROL, Curves, Shapes
from models.common.contracts import Floats, Mask, Positions
from models.common.relevance import Priors, fit_relevance
from models.phosphorus.features import columns_of, recorded_signals, slag_balance
from models.phosphorus.serving.plans import GASES
from plant.config import Converter

FEWEST_GRADE_HEATS = 40
MOST_HEATS = 6000
MOST_OWN_CURVES = 10
"""Further grades, the rarer ones, have only the curves that their level of P suggests."""
LARGEST_ERROR = 0.15
"""Of an elasticity, the percent of P for a percent of a control. Lime's is typically -0.3 to -1."""
CLEAR_Z = 3.0
LEAST_OWN_SCATTER = 0.003
"""Of a control's usual amount. With less, what seems to be its own variation is rounding or a rule's curvature."""
NEVER_RAISES_P = ("lime_kg", *(name for gas in GASES if gas[0] != "n2_total_nm3" for name in gas))
"""If more of one seems to raise P, crews are answering something unrecorded, and less of it would not be safe."""


@dataclass(frozen=True)
class _Sample:
    """The heats whose P and charge are known and plausible, in tap order."""

    heats: pd.DataFrame
    log_p: Floats
    group: Positions
    """Each heat's place in `practices`."""
    practices: dict[str, GradePractice]
    amounts: Floats
    usual: Floats
    size: Floats
    hot_metal: Floats
    basicity: Floats
    usual_basicity: Floats

    @property
    def hours(self) -> Floats:
        return effects.epoch_hours(self.heats["tapped_at"])


def fit_charge_model(heats: pd.DataFrame, p_ppm: Floats, unit: Converter) -> ChargeModel:
    """Returns what the heats teach. They are in tap order, and one whose `p_ppm` is NaN is passed over."""
    heats = heats.assign(log_p=np.log(p_ppm))[np.isfinite(p_ppm)].tail(MOST_HEATS).reset_index(drop=True)
    heats = heats.dropna(axis=1, how="all")
    priced = settable(list(control_prices(unit)))
    moved = [name for name in priced if name in heats and heats[name].std() > 0]
    while moved and len(heats.dropna(subset=moved)) < FEWEST_HEATS:
        moved.remove(str(heats[moved].count().idxmin()))
    while moved:
        like_grade = _like_grades(heats, moved)
        sample = _sample(heats, moved, like_grade, unit)
        held = _held_equal(sample, moved, unit)
        following, outcomes = _following(sample, moved, held)
        held = np.column_stack([held, outcomes])
        told = [name for name, known in zip(moved, _can_tell(sample, moved, held), strict=True) if known]
        if told == moved:
            break
        moved = told
    else:
        return ChargeModel(needs_trial=priced, like_grade={name: name for name in heats["grade"]})
    shapes = _shapes(sample)
    grades = {}
    for at, (curves, (name, practice)) in enumerate(
        zip(_curves(sample, shapes, held), sample.practices.items(), strict=True)
    ):
        low, high = np.quantile(sample.basicity[sample.group == at], [EDGE_SHARE, 1 - EDGE_SHARE])
        grades[name] = GradeModel(practice=practice, curves=curves, basicity=(low, high) if low < high else None)
    return ChargeModel(
        moved=moved,
        needs_trial=[name for name in priced if name not in moved],
        shapes=shapes,
        following=following,
        grades=grades,
        like_grade=like_grade,
    )


def _like_grades(heats: pd.DataFrame, controls: list[str]) -> dict[str, str]:
    """A rare grade is joined to the common one that is nearest in charge and in P."""
    counts = heats[controls].notna().all(axis=1).groupby(heats["grade"]).sum().sort_values(ascending=False)
    common = counts.index[: max(1, (counts >= FEWEST_GRADE_HEATS).sum())]
    traits = heats[[*controls, "log_p"]].rank(pct=True).groupby(heats["grade"]).median().fillna(0.5)
    return {
        grade: grade if grade in common else str(((traits.loc[common] - traits.loc[grade]) ** 2).sum(axis=1).idxmin())
        for grade in counts.index
    }


def _sample(heats: pd.DataFrame, moved: list[str], like_grade: dict[str, str], unit: Converter) -> _Sample:
    heats = heats.dropna(subset=moved)
    group, names = pd.factorize(heats["grade"].map(like_grade))
    amounts = heats[moved].to_numpy(float)
    usual, size, hot_metal = np.empty(amounts.shape), np.empty(amounts.shape), np.empty((len(heats), 3))
    sound, practices = np.empty(len(heats), bool), {}
    signals = heats[recorded_signals(heats, unit)].astype(float)
    for at, name in enumerate(names):
        rows = group == at
        practices[name] = practice = GradePractice.fit(heats[rows], moved)
        usual[rows], hot_metal[rows] = practice.usual(heats[rows]), practice.hot_metal(heats[rows])
        size[rows], sound[rows] = practice.size(usual[rows]), practice.is_sound(amounts[rows], usual[rows])
        signals.loc[rows, practice.likeness] = practice.like_signals(heats[rows])

    def basicity(charges: Floats) -> Floats:
        balance = slag_balance(
            columns_of(signals, list(signals.columns)) | dict(zip(moved, charges.T, strict=True)), unit
        )
        if "basicity" not in balance or "basicity" in unit.measured:
            return np.ones(len(heats))
        return np.where(np.isfinite(values := balance["basicity"]), values, np.nanmedian(values))

    columns = (amounts, usual, size, hot_metal, basicity(amounts), basicity(usual))
    log_p = heats["log_p"].to_numpy(float)
    return _Sample(heats[sound], log_p[sound], group[sound], practices, *(column[sound] for column in columns))


def _held_equal(sample: _Sample, moved: list[str], unit: Converter) -> Floats:
    """The rest of the plan, the usual charge, and the recent past."""
    heats = sample.heats
    plan = heats[recorded_signals(heats, unit)].drop(columns=[*moved, *outcomes_of_blow(heats)], errors="ignore")
    for name in moved:
        # The main blow's share of the oxygen also tells the reblows, which are made because P is high.
        if (partner := GAS_PARTNER.get(name)) in plan:
            plan[partner] = (heats[partner] / heats[name].where(heats[name] > 0)).round(3)
    usual = pd.DataFrame(np.column_stack([sample.usual, sample.usual_basicity]), heats.index).add_prefix("usual ")
    labels = heats.filter(["grade", *unit.categories]).astype(str)
    kinds = pd.get_dummies(labels, dtype=float)
    kinds = kinds[kinds.sum().nlargest(len(heats) // FEWEST_GRADE_HEATS + 1).index]
    held = np.column_stack([*effects.smooth_terms(pd.concat([plan, usual], axis=1)).values(), kinds])
    departures = (sample.amounts - sample.usual) / sample.size
    return np.column_stack([np.ones(len(held)), held, effects.recent_history(sample.log_p, departures, held)])


def _following(sample: _Sample, moved: list[str], held: Floats) -> tuple[dict[str, Floats], Floats]:
    """How the outcomes of the blow follow the controls, and terms for the part of each outcome that does not.

    Holding that part equal takes noise out of the estimate, and leaves in the effect that passes through the outcome:
    limestone lowers P partly by cooling the bath.
    """
    outcomes = sample.heats[[name for name in outcomes_of_blow(sample.heats) if name not in moved]]
    free = effects.remainders(np.column_stack([sample.amounts, outcomes.fillna(outcomes.median())]), held)
    amounts, blocks = free[:, : len(moved)], effects.time_blocks(sample.hours)
    following = {}
    for name, outcome in zip(outcomes.columns, free[:, len(moved) :].T, strict=True):
        fitted = effects.regress(without_outliers(outcome), amounts, blocks, held.shape[1] / len(held), sample.amounts)
        following[name] = np.array([_if_clear(fitted.contrast(weights)) for weights in np.eye(len(moved))])
    own = pd.DataFrame({name: outcomes[name] - (sample.amounts - sample.usual) @ following[name] for name in following})
    return following, np.column_stack([np.empty((len(held), 0)), *effects.smooth_terms(own).values()])


def _if_clear(effect: effects.Effect) -> float:
    return effect.size if abs(effect.z_score) > CLEAR_Z else 0.0


def _can_tell(sample: _Sample, moved: list[str], held: Floats) -> Mask:
    departures = (sample.amounts - sample.usual) / sample.size
    fitted = effects.estimate(sample.log_p, departures, held[:, 1:], sample.hours)
    own_scatter = np.sqrt(fitted.free_share) * departures.std(axis=0)
    elasticities = [fitted.contrast(weights) for weights in np.eye(len(moved))]
    return np.array(
        [
            scatter > LEAST_OWN_SCATTER
            and (effect.error < LARGEST_ERROR or abs(effect.z_score) > CLEAR_Z)
            and not (name in NEVER_RAISES_P and effect.z_score > CLEAR_Z)
            for name, scatter, effect in zip(moved, own_scatter, elasticities, strict=True)
        ]
    )


def _shapes(sample: _Sample) -> Shapes:
    mean = np.abs(sample.amounts).mean(axis=0)
    return Shapes(
        mean=mean,
        knots=np.quantile(sample.amounts / mean, [0.45, 0.8], axis=0),
        basicity_knots=np.log(np.quantile(sample.basicity, [0.15, 0.5, 0.85])),
    )


def _curves(sample: _Sample, shapes: Shapes, held: Floats) -> list[Curves]:
    """The curves of each grade of `sample.practices`."""
    width, groups = sample.amounts.shape[1], len(sample.practices)
    changes = shapes(sample.amounts, sample.basicity) - shapes(sample.usual, sample.usual_basicity)
    spread = np.where(changes.std(axis=0) > 1e-9, changes.std(axis=0), np.inf)
    variable = np.r_[np.tile(np.arange(width), SHAPES_A_CONTROL), np.full(BASICITY_SHAPES, width)]
    leading = np.isin(np.arange(len(variable)), [*range(width), SHAPES_A_CONTROL * width])

    # A term is a shape times a trait of the heat: one, Si, P, its grade's level of P, or whether it is of one grade.
    counts = np.bincount(sample.group, minlength=groups)
    level = np.bincount(sample.group, sample.log_p - sample.log_p.mean(), groups) / counts
    own = np.eye(groups)[:, np.argsort(-counts)[:MOST_OWN_CURVES]]
    of_grade = np.column_stack([np.ones(groups), np.zeros((groups, 2)), level / sample.log_p.std(), own])
    traits = of_grade[sample.group]
    traits[:, 1:3] = sample.hot_metal[:, 1:]
    wanted = leading | np.isin(np.arange(traits.shape[1]), [0, 3])[:, None]
    trait, shape = np.nonzero(wanted & np.isfinite(spread))
    weights, covariance = np.zeros(len(trait)), np.zeros((len(trait), len(trait)))
    if len(trait):
        terms = traits[:, trait] * (changes / spread)[:, shape]
        common = terms[:, trait == 0]
        without_drift = effects.DriftFilter.fit(sample.log_p, np.column_stack([common, held]))
        free = effects.remainders(without_drift(np.column_stack([sample.log_p, terms])), without_drift(held))
        residuals = effects.remainders(free[:, 0], free[:, 1:][:, trait == 0])
        kinds = np.column_stack([np.minimum(trait, 4), leading[shape], variable[shape]])
        kinds, prior = np.unique(kinds, axis=0, return_inverse=True)
        floors = np.select([(kinds[:, 0] == 0) & (kinds[:, 1] == 1), kinds[:, 0] == 0], [1e-3, 1e-5], 1e-6)
        outcome = free[:, 0] - residuals + without_outliers(residuals)
        posterior = fit_relevance(free[:, 1:], outcome, Priors(prior, floors, np.ones(len(kinds))), rounds=30)
        weights, covariance = posterior.weights, posterior.covariance / max(1 - held.shape[1] / len(held), 0.1)

    to_shapes = np.eye(len(spread))[:, shape] / spread[:, None]
    by_hot_metal = [to_shapes @ (weights * (trait == column)) for column in (1, 2)]
    return [
        Curves(weights=np.array([mix @ weights, *by_hot_metal]), covariance=mix @ covariance @ mix.T)
        for mix in (to_shapes * row[trait] for row in of_grade)
    ]


def without_outliers(residuals: Floats) -> Floats:
    """Returns the residuals cut at four robust standard deviations, so that a mistyped result has little weight."""
    limit = 4 * np.quantile(np.abs(residuals), 0.9) / 1.645
    return np.clip(residuals, -limit, limit) if limit > 0 else residuals
