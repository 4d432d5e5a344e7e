"""A regime's windows taken together, and as amounts to charge for the hot metal's silicon.

`heats` are each regime's rows, aligned with its windows' study. These tables describe what those heats did; only the
single windows' effects are adjusted for other signals.
"""

from dataclasses import asdict, dataclass, fields
from itertools import pairwise

import numpy as np
import pandas as pd

from models.advice.windows.advice import Bounds, bounds
from models.advice.windows.engine import Window
from models.advice.windows.ranges import practice
from models.common.contracts import Mask
from plant.config import PPM_PER_PCT, Converter

FEWEST_HEATS = 12
SMALLEST_SHARE = 0.08
SILICON = "hot_metal_si_pct"
FLUXES = ("basicity", "lime_kg", "limestone_kg", "lime_share", "dolomite_kg", "raw_dolomite_kg")
CHARGED = ["hot_metal_t", "lime_kg", "limestone_kg", "dolomite_kg", "o2_total_nm3", "basicity"]
CHARGE_COLUMNS = ["regime", "si_low_pct", "si_high_pct", "heats", *CHARGED, "p_met_ppm", "p_other_ppm"]


@dataclass(frozen=True)
class JointRow(Bounds):
    """A row a regime and window of its recipe. The figures from `heats` on are the same in all of a regime's rows,
    and come from the later heats, which did not choose the ranges."""

    heats: int
    heats_met: int
    """Those inside every range of the recipe."""
    share_met: float
    p_met_ppm: float
    p_other_ppm: float
    """The mean P of the heats that met the recipe, and of the others."""
    off_limit_met: float
    off_limit_other: float
    """The share of each that missed their turndown limit; NaN without limits."""


def joint_recipe(windows: list[Window], heats: dict[str, pd.DataFrame], unit: Converter) -> pd.DataFrame:
    """Each regime's strongest windows, as many as heats have really met at once. The columns are `JointRow`'s."""
    rows = []
    for regime, recipe in _levers(windows).items():
        chosen, met = _met_together(recipe)
        later = recipe[0].study.later
        p_ppm = (PPM_PER_PCT * heats[regime]["p_pct"]).round(6)
        limit_ppm = heats[regime]["grade"].map(unit.turndown_limit_ppm).astype(float)
        off_limit = (p_ppm > limit_ppm).astype(float).where(limit_ppm.notna())
        rows += [
            JointRow(
                *bounds(window),
                heats=int(later.sum()),
                heats_met=int(met[later].sum()),
                share_met=float(met[later].mean()),
                p_met_ppm=p_ppm[later & met].mean(),
                p_other_ppm=p_ppm[later & ~met].mean(),
                off_limit_met=off_limit[later & met].mean(),
                off_limit_other=off_limit[later & ~met].mean(),
            )
            for window in chosen
        ]
    return pd.DataFrame([asdict(row) for row in rows], columns=[column.name for column in fields(JointRow)])


def charge_recipes(windows: list[Window], heats: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A row a regime and class of hot-metal silicon, from `si_low_pct` to `si_high_pct`, in CHARGE_COLUMNS.

    The amounts are the medians of the `heats` of that class that met the regime's flux windows within the plant's
    limits, and NaN where not recorded. `p_met_ppm` is their mean P, and `p_other_ppm` that of the rest of the class.
    """
    rows = []
    for regime, recipe in _levers([window for window in windows if window.control.signal.name in FLUXES]).items():
        table, study = heats[regime].reindex(columns=[SILICON, "p_pct", *CHARGED]), recipe[0].study
        silicon = table[SILICON].dropna().to_numpy(float)
        if not len(silicon):
            continue
        _, met = _met_together(recipe)
        for control in study.controls:
            if control.signal.name in CHARGED:
                met &= control.limits.holds(study.values(control)) | np.isnan(study.values(control))
        usual = practice(silicon)
        for low, high in pairwise(
            np.unique([usual.low, *np.quantile(silicon, [0.25, 0.5, 0.75]).round(2), usual.high])
        ):
            in_class = table[SILICON].between(low, high, inclusive="left").to_numpy()
            good, others = table[in_class & met], table[in_class & ~met]
            if len(good) >= FEWEST_HEATS:
                amounts = [float(f"{amount:.3g}") for amount in good[CHARGED].median()]
                p_ppm = [PPM_PER_PCT * group["p_pct"].mean() for group in (good, others)]
                rows.append([regime, low, high, len(good), *amounts, *p_ppm])
    return pd.DataFrame(rows, columns=CHARGE_COLUMNS)


def _levers(windows: list[Window]) -> dict[str, list[Window]]:
    """By regime, strongest first, without repeats and without what is a sign and not a setting."""
    levers: dict[str, list[Window]] = {window.study.regime: [] for window in windows}
    for window in sorted(windows, key=lambda window: -window.strength):
        if window.control.may_rise and not any(map(window.repeats, windows)):
            levers[window.study.regime].append(window)
    return {regime: recipe for regime, recipe in levers.items() if recipe}


def _met_together(recipe: list[Window]) -> tuple[list[Window], Mask]:
    """Adds windows while enough later heats met them all. It looks at practice only, never at how the heats did."""
    later = recipe[0].study.later
    chosen, met = [recipe[0]], recipe[0].inside
    for window in recipe[1:]:
        if (met & window.inside & later).sum() >= max(FEWEST_HEATS, SMALLEST_SHARE * later.sum()):
            chosen, met = [*chosen, window], met & window.inside
    return chosen, met
