"""What sets a heat apart from its grade's usual one: the one rule for SQL, the reports and what-ifs."""

from dataclasses import dataclass

import numpy as np

from models.common.contracts import Floats
from models.phosphorus.chemistry import EXPECTED
from models.phosphorus.features import BALANCE_FEATURES, RATIOS
from models.phosphorus.labels import GRADE, LAB_CORRECTION, RECENT_HEATS
from models.phosphorus.serving.predictor import Estimates, Learned

MOST_REASONS = {1: 3, -1: 1}
"""Of those that raise P, and of those that lower it."""
MIN_REASON_PPM = 0.5
MIN_SHARE_OF_LARGEST = 0.15
MIN_DEPARTURE = 0.5
"""In the regime's standard deviations. A value nearer than this to the usual one is neither high nor low."""
CAUSES = {
    **dict.fromkeys(["lime_kg_t", "lime_kg", "cao_kg_t", "cao_pct", *RATIOS], "lime"),
    **dict.fromkeys(["hot_metal_si_pct", "sio2_kg_t", "sio2_pct"], "silicon"),
    **dict.fromkeys(["dolomite_kg_t", "dolomite_kg", "mgo_kg_t", "mgo_pct"], "dolomite"),
    **dict.fromkeys(["al_charge_kg_t", "al_charge_kg", "al2o3_kg_t", "al2o3_pct"], "aluminium"),
    **{f"{gas}_{part}_nm3{per}": gas for gas in ("o2", "n2", "ar") for part in ("total", "main") for per in ("", "_t")},
}
"""Features that are worked out from one another give one reason, with the sum of their contributions."""


@dataclass(frozen=True)
class Reason:
    name: str
    """A feature, a category or the lab correction."""
    effect_ppm: float
    value: float | str | None = None
    usual: float | None = None
    suspect: bool = False
    """The value was taken for a gross error, and so had no effect."""


def reasons(estimates: Estimates, typical: Floats, learned: Learned) -> list[list[Reason]]:
    """Returns each heat's suspect values, and then its largest effects. `typical` has the features of its grade.

    A feature is named only where its word and its effect agree: it lies on one side of both the grade's usual value
    and the regime's mean, from which SHAP values start, and it moves P the way that the chemistry expects.
    """
    heats, names, regime = estimates.heats, learned.cleaner.features, estimates.regime
    values = heats.cases.features.reindex(columns=names).to_numpy(float)
    mean, std = learned.cleaner.by_heat("mean", regime), learned.cleaner.by_heat("std", regime)
    side = np.sign(values - typical)
    departs = (np.abs(values - typical) > MIN_DEPARTURE * std) & (side == np.sign(values - mean))

    contributions = dict(zip(estimates.shap.columns, estimates.shap.to_numpy().T, strict=True))
    shap = estimates.shap.to_numpy()[:, 1 : len(names) + 1]
    cause = np.array([CAUSES.get(name, name) for name in names], object)
    effect = shap @ (cause[:, None] == cause)
    # Limestone is left free, because the paper finds that much of it raises P.
    expected = np.array([0 if name.startswith("limestone") else EXPECTED.get(name, 0) for name in names])
    fitting = departs & ~heats.cleaned.gross & (shap * effect > 0) & (side * expected * effect >= 0)
    suspect = heats.cleaned.gross & ~np.isin(names, BALANCE_FEATURES) & np.isfinite(values)

    from_lab = contributions[LAB_CORRECTION] + contributions[RECENT_HEATS]
    offered = [name for name in heats.cases.categories.columns if name in contributions and name != GRADE]
    others = [(name, contributions[name], heats.cases.categories[name].str.upper().tolist()) for name in offered]
    found = []
    for row in range(len(values)):
        # Of a cause's features, the one with the largest contribution comes last and speaks for them.
        speakers = {cause[at]: at for at in np.argsort(np.abs(shap[row])) if fitting[row, at]}.values()
        effects = [Reason(names[at], effect[row, at], values[row, at], typical[row, at]) for at in speakers]
        effects += [Reason(LAB_CORRECTION, from_lab[row]), *(Reason(n, ppm[row], text[row]) for n, ppm, text in others)]
        effects.sort(key=lambda reason: -abs(reason.effect_ppm))
        least_ppm = max(MIN_REASON_PPM, MIN_SHARE_OF_LARGEST * abs(effects[0].effect_ppm))
        own = [
            Reason(names[at], 0, values[row, at], typical[row, at], True) for at in suspect[row].nonzero()[0].tolist()
        ]
        for sign, most in MOST_REASONS.items():
            own += [reason for reason in effects if sign * reason.effect_ppm > least_ppm][:most]
        found.append(own)
    return found
