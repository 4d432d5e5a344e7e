"""Finds the allowed charge with the least expected cost, for many heats at once.

The search tries a cloud of charges around the best so far, and shrinks the cloud each round. A charge that is not
allowed is pulled back toward a point inside, so the search slides along the limits and never leaves them. The cloud is
the same for every heat, so a heat's answer does not depend on the others.

SciPy's SLSQP reaches the same cost, but takes one heat at a time and thirty times as long.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from models.advice.charges.choices import Choices, logistic
from models.common.contracts import SEED, Floats, Mask
from models.phosphorus.limits import FLAG_CHANCE

SAFE_LOG_ODDS = np.log(FLAG_CHANCE / (1 - FLAG_CHANCE))
"""A charge for which the heat would be flagged is not safe enough, however little a miss costs."""
ROUNDS = 12
CANDIDATES_A_CONTROL = 12
FIRST_STEP, LAST_STEP = 2.5, 0.03
"""In standard deviations of past charges."""
TOLERANCE = 1e-9
HEATS_AT_ONCE = 100


def inner_moves(choices: Choices) -> tuple[Floats, Mask]:
    """Returns for each heat a move inside all of its bounds, or the nearest to that, and whether it is allowed."""
    moves = np.zeros(choices.usual.shape)
    if (tight := choices.slack.min(axis=1) < 0.2).any():
        part = choices[tight]
        moves[tight] = _descend(part, moves[tight], lambda move: (move, part.overshoot(move)), ROUNDS)
    return moves, choices.overshoot(moves[:, None])[:, 0] <= TOLERANCE


def cheapest_moves(choices: Choices, inner: Floats, miss_price: Floats, rounds: int = ROUNDS) -> Floats:
    """Returns each heat's safe move of least expected cost or, where none is safe, its least risky one."""
    parts = [slice(start, start + HEATS_AT_ONCE) for start in range(0, len(inner), HEATS_AT_ONCE)]
    return np.vstack([inner[:0], *(_cheapest(choices[part], inner[part], miss_price[part], rounds) for part in parts)])


def rounded_moves(choices: Choices, moves: Floats, inner: Floats) -> Floats:
    """Returns the nearest allowed moves to amounts that can be weighed out, such as whole tens of kg of lime."""
    grain = 10 ** np.floor(np.log10(np.linalg.norm(choices.root, axis=1, keepdims=True) / 20 + TOLERANCE))
    backward = np.r_[0, np.geomspace(0.001, 0.3, 15)][:, None] * (inner - moves)[:, None]
    usual, varies = choices.usual[:, None], np.isfinite(choices.lowest)[:, None]
    rounded = np.round((usual + moves[:, None] + backward) / grain) * grain - usual
    candidates = np.concatenate([np.where(varies, rounded, 0), moves[:, None]], axis=1)
    allowed = choices.overshoot(candidates) <= TOLERANCE
    allowed[:, -1] = True
    return np.asarray(candidates[np.arange(len(moves)), allowed.argmax(axis=1)])


def _cheapest(choices: Choices, inner: Floats, miss_price: Floats, rounds: int) -> Floats:
    start = inner[:, None]
    normals = choices.normals.swapaxes(1, 2)
    per_room = normals / np.maximum(choices.slack[:, None] - start @ normals, TOLERANCE)
    stake = (miss_price + np.abs(choices.prices * choices.usual).sum(axis=1) + TOLERANCE)[:, None]

    def judge(move: Floats) -> tuple[Floats, Floats]:
        move = start + (move - start) / np.maximum(((move - start) @ per_room).max(axis=2, keepdims=True), 1)
        log_odds = choices.log_odds(move)
        unsafe = 1000 * stake * np.maximum(log_odds - SAFE_LOG_ODDS, 0)
        return move, choices.cost(move) + miss_price[:, None] * logistic(log_odds) + unsafe

    return _descend(choices, inner, judge, rounds)


def _descend(choices: Choices, best: Floats, judge: Callable[[Floats], tuple[Floats, Floats]], rounds: int) -> Floats:
    """`judge` gives the candidates, which it may have moved, and their losses."""
    for step, cloud in zip(np.geomspace(FIRST_STEP, LAST_STEP, rounds), _clouds(best.shape[1]), strict=False):
        candidates = np.clip(
            best[:, None] + step * cloud @ choices.root, choices.lowest[:, None], choices.highest[:, None]
        )
        candidates, losses = judge(candidates)
        best = candidates[np.arange(len(best)), losses.argmin(axis=1)]
    return best


@cache
def _clouds(controls: int) -> Floats:
    """By round, candidate and control. Each has the best so far first, and every step has its opposite."""
    half = np.random.default_rng(SEED).standard_normal((ROUNDS, CANDIDATES_A_CONTROL * controls // 2, controls))
    return np.concatenate([np.zeros((ROUNDS, 1, controls)), half, -half], axis=1)
