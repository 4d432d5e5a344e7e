"""A stored booster's predictions and exact SHAP values, without its library.

Importing XGBoost or LightGBM also imports scikit-learn and SciPy, which takes far longer than an hourly run's sums.

A booster is a sum over leaves. For a leaf of value v and each feature j on its path, let oⱼ be 1 if the row meets the
path's conditions on j, and zⱼ the share of training rows that did. The leaf adds to the SHAP value of feature i

    v (oᵢ − zᵢ) ∫₀¹ Πⱼ≠ᵢ (zⱼ + t (oⱼ − zⱼ)) dt

These are the values of Tree SHAP (Lundberg and others, Nature Machine Intelligence 2, 2020), as both libraries give
them. The integrand is a polynomial, so Gauss's rule is exact.
"""

from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from models.common.contracts import Floats, Mask, Positions

ROWS_AT_ONCE = 50
UBJSON_NUMBERS = {b"i": ">i1", b"U": ">u1", b"I": ">i2", b"l": ">i4", b"L": ">i8", b"d": ">f4", b"D": ">f8"}


class Nodes(NamedTuple):
    """A row goes `left` if its feature is at most the threshold. A leaf has -1 for its children."""

    left: Positions
    right: Positions
    feature: Positions
    threshold: Floats
    blank_goes_left: Mask
    training_rows: Floats
    value: Floats


@dataclass(frozen=True)
class Trees:
    """Regression trees, as a path from the root to each leaf. The arrays have a row a leaf, and a column a step."""

    base: float
    precision: type[np.floating]
    value: Floats
    feature: Positions
    low: Floats
    high: Floats
    takes_blank: Mask
    share: Floats
    """Of the training rows that came to a step, those that passed it. Short paths end in steps that all rows pass."""

    @classmethod
    def of(cls, trees: list[Nodes], base: float, precision: type[np.floating]) -> Trees:
        """Returns the paths of these trees, which compare features at the given precision."""
        nodes, sizes = Nodes(*map(np.concatenate, zip(*trees, strict=True))), [len(tree.left) for tree in trees]
        root, splits = np.repeat(np.cumsum(sizes) - sizes, sizes), np.flatnonzero(nodes.left >= 0)
        parent, side = np.arange(len(root)), np.zeros(len(root), int)
        for children, direction in ((nodes.left, -1), (nodes.right, 1)):
            parent[(root + children)[splits]], side[(root + children)[splits]] = splits, direction
        steps = [np.flatnonzero(nodes.left < 0)]
        while side[parent[steps[-1]]].any():
            steps.append(parent[steps[-1]])
        path = np.column_stack(steps)
        split, turn, rows = parent[path], side[path], nodes.training_rows
        return cls(
            base,
            precision,
            value=nodes.value[steps[0]].astype(float),
            feature=nodes.feature[split],
            low=np.where(turn > 0, nodes.threshold[split], -np.inf),
            high=np.where(turn < 0, nodes.threshold[split], np.inf),
            takes_blank=(turn == 0) | (nodes.blank_goes_left[split] == (turn < 0)),
            share=np.divide(rows[path], rows[split], out=np.ones(path.shape), where=turn != 0),
        )

    def predict(self, features: Floats, *, pred_contrib: bool = False, num_threads: int = 1) -> Floats:
        """Returns predictions, or SHAP values with the base last. It is called as a LightGBM booster is."""
        parts = np.array_split(np.asarray(features, self.precision), len(features) // ROWS_AT_ONCE + 1)
        if pred_contrib:
            return np.vstack([self._shap(part) for part in parts])
        return self.base + np.concatenate([self._passes(part).all(axis=2) @ self.value for part in parts])

    def _passes(self, features: Floats) -> Mask:
        """By row, leaf and step."""
        values = features[:, self.feature]
        return np.where(np.isnan(values), self.takes_blank, ~((values <= self.low) | (values > self.high)))

    @cached_property
    def _stands_for(self) -> Mask:
        """By leaf, step and step. A path may ask about a feature twice, and then the first step stands for both."""
        first = (self.feature[:, :, None] == self.feature[:, None, :]).argmax(axis=1)
        return np.asarray(first[:, None, :] == np.arange(first.shape[1])[:, None])

    def _shap(self, features: Floats) -> Floats:
        shares = np.where(self._stands_for, self.share[:, None, :], 1).prod(axis=2)
        gaps = ~(self._stands_for & ~self._passes(features)[:, :, None, :]).any(axis=3) - shares
        terms = np.zeros(gaps.shape)
        for point, weight in zip(*leggauss((shares.shape[1] + 1) // 2), strict=True):
            factors = shares + (point + 1) / 2 * gaps
            terms += weight / 2 * gaps / factors * (self.value * factors.prod(axis=2))[:, :, None]
        shap = [np.bincount(self.feature.ravel(), row.ravel(), features.shape[1]) for row in terms]
        expected = self.base + self.value @ shares.prod(axis=1)
        return np.column_stack([np.reshape(shap, features.shape), np.full(len(features), expected)])


def read_lightgbm(content: bytes) -> Trees:
    """Returns the trees of a regression in LightGBM's text format."""
    text, trees = content.decode(), []
    for block in text[: text.index("end of trees")].split("\nTree=")[1:]:
        tree = {key: values.split() for key, _, values in (line.partition("=") for line in block.splitlines())}
        splits, leaves = len(tree["threshold"]), len(tree["leaf_value"])
        left, right, feature, decision, threshold = (
            np.array(tree[key] + ["0"] * leaves, float if key == "threshold" else int)
            for key in ("left_child", "right_child", "split_feature", "decision_type", "threshold")
        )
        # Leaves are numbered -1, -2 and so on. Here they follow the splits.
        left, right = (np.where(child < 0, splits + ~child, child) for child in (left, right))
        left[splits:] = right[splits:] = -1
        # Bit 3 marks a feature that had blanks in training, and bit 1 sends them left. Otherwise a blank reads as zero.
        blank_goes_left = np.where(decision & 8, decision & 2 > 0, threshold >= 0)
        rows = np.array(tree["internal_count"] + tree["leaf_count"], float)
        value = np.array(["0"] * splits + tree["leaf_value"], float)
        trees.append(Nodes(left, right, feature, threshold, blank_goes_left, rows, value))
    return Trees.of(trees, 0.0, np.float64)


def read_xgboost(content: bytes) -> Trees:
    """Returns the trees of a regression in XGBoost's UBJSON format."""
    learner = _ubjson(BytesIO(content))["learner"]
    trees = [
        Nodes(
            tree["left_children"],
            tree["right_children"],
            tree["split_indices"],
            # XGBoost goes left below the threshold, and not at it.
            np.nextafter(tree["split_conditions"], np.float32(-np.inf)),
            tree["default_left"] > 0,
            tree["sum_hessian"].astype(float),
            tree["split_conditions"],
        )
        for tree in learner["gradient_booster"]["model"]["trees"]
    ]
    return Trees.of(trees, float(np.float32(learner["learner_model_param"]["base_score"].strip("[]"))), np.float32)


def _ubjson(stream: BytesIO, marker: bytes | None = None) -> Any:
    """The next value, of the kinds that XGBoost writes: it gives every array a count."""
    match marker := marker or stream.read(1):
        case b"{":
            keys = (stream.read(_ubjson(stream, length)).decode() for length in iter(lambda: stream.read(1), b"}"))
            return {key: _ubjson(stream) for key in keys}
        case b"[" if stream.read(1) == b"$":
            kind = np.dtype(UBJSON_NUMBERS[stream.read(2)[:1]])
            return np.frombuffer(stream.read(_ubjson(stream) * kind.itemsize), kind)
        case b"[":
            return [_ubjson(stream) for _ in range(_ubjson(stream))]
        case b"S":
            return stream.read(_ubjson(stream)).decode()
    kind = np.dtype(UBJSON_NUMBERS[marker])
    return np.frombuffer(stream.read(kind.itemsize), kind).item()
