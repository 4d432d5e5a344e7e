"""Sets each crew, vessel, lance or shift against the shop as a whole, at equal grade and hot metal."""

from dataclasses import dataclass, replace
from math import nan

import numpy as np
import pandas as pd

from models.advice.effects import DriftFilter, Effects, epoch_hours, regress, remainders, time_blocks
from models.advice.observations import Observations, Outcome
from models.advice.trials.verdicts import FEWEST_HEATS, Change, Verdict
from models.common.contracts import Floats, Positions

MOST_GROUPS = 60
FALSE_DIFFERENCE_RATE = 0.1
"""For a whole comparison. Half goes to the main outcome, and each half is shared among its intervals (Bonferroni)."""
BLOCKS_A_GROUP = 30
MOST_BLOCKS = 1500
EQUAL_PRACTICE = "p_at_equal_practice_ppm"


@dataclass(frozen=True)
class Comparison:
    by: str
    changes: dict[str, list[Change]]
    """By group, the main outcome first. The intervals hold nine times in ten all together."""
    too_small: list[str]
    """The groups with too few rows to be judged."""


def compare_groups(observations: Observations, by: str) -> Comparison:
    """Returns each group's difference from the whole. What a crew itself sets counts toward its difference."""
    labels = observations.categories[by]
    counts = labels[labels != ""].value_counts()
    groups = sorted(counts.index[counts >= FEWEST_HEATS][:MOST_GROUPS])
    codes = pd.Index(groups).get_indexer(pd.Index(labels))
    # A lance belongs to one vessel, and a crew may belong to one shift, so only the vessel is ever held equal.
    observations = replace(
        observations, categories=observations.categories.filter(["vessel"] * (by in ("crew", "shift")))
    )
    outcomes = {each.name: replace(each, holds_controls=False) for each in observations.outcomes}
    if observations.hourly:
        observations, first = observations.pooled(codes.astype(float))
        codes = codes[first]
    elif observations.controls:
        outcomes[EQUAL_PRACTICE] = observations.outcomes[0]
    changes: dict[str, list[Change]] = {group: [] for group in groups if len(groups) > 1}
    for place, (name, outcome) in enumerate(outcomes.items() if changes else []):
        confidence = 1 - FALSE_DIFFERENCE_RATE / 2 / len(groups) / (len(outcomes) - 1 if place else 1)
        for group, change in zip(
            groups, _differences(observations, outcome, codes, len(groups), confidence), strict=True
        ):
            changes[group].append(replace(change, outcome=name))
    return Comparison(by, changes, sorted(set(counts.index) - set(groups)))


def _differences(
    observations: Observations, outcome: Outcome, codes: Positions, groups: int, confidence: float
) -> list[Change]:
    known = observations.values[outcome.name].notna().to_numpy()
    observations, codes = observations.take(known), codes[known]
    values, members = observations.values[outcome.name].to_numpy(float), codes[:, None] == np.arange(groups)
    rows = observations.keys["count"].to_numpy() @ members
    changes = [Change(outcome.name, nan, nan, nan, int(count), Verdict.CANNOT_TELL, nan) for count in rows]
    judged = np.flatnonzero((rows >= FEWEST_HEATS) & (members.sum(axis=0) > 2))
    if len(judged) < 2:
        return changes
    modelled = outcome.modelled(values)
    fit = _fit(observations, outcome, modelled, 1.0 * members[:, judged])
    for group, effect in zip(judged, fit.against_mean(rows[judged].astype(float)), strict=True):
        # One miss more or less is always within chance.
        effect = replace(effect, error=max(effect.error, outcome.one_event / rows[group]))
        # A group that alone makes its grades cannot be told from them.
        if effect.error <= max(modelled.std(), outcome.one_event, 1e-6):
            level = float(values[members[:, group]].mean())
            size, low, high = outcome.in_units(effect, level, confidence).round(9).tolist()
            changes[group] = Change(
                outcome.name, size, low, high, int(rows[group]), Verdict.of(low, high, outcome.better), level
            )
    return changes


def _fit(observations: Observations, outcome: Outcome, modelled: Floats, members: Floats) -> Effects:
    held = observations.confounders(observations.held_equal(outcome))
    # The drift is sized up without the groups, or lances that follow each other would take it all for themselves.
    without_drift = DriftFilter.fit(modelled, held)
    free = remainders(without_drift(np.column_stack([modelled, members])), without_drift(held))
    blocks = time_blocks(epoch_hours(observations.keys["time"]))
    # A block must be short beside a group's time in service.
    in_service = np.median([np.ptp(np.flatnonzero(member)) + 1 for member in members.T])
    if in_service < BLOCKS_A_GROUP * len(blocks) / blocks[-1].clip(1):
        blocks = np.arange(len(blocks)) // int(max(in_service / BLOCKS_A_GROUP, len(blocks) / MOST_BLOCKS, 1))
    return regress(free[:, 0], free[:, 1:], blocks, held.shape[1] / len(held), members)
