"""The ranges of a converter's controls that went with lower P, for each regime."""

from datetime import datetime
from math import expm1, nan

import numpy as np
import pandas as pd

from models.advice.metallurgy import AGE, FLUXES, HOT_METAL_P, LIME, MAIN_BLOW, RESULTS, TIME_UNITS, moving_with
from models.advice.windows.engine import Candidate, find_windows
from models.advice.windows.facts import Advice, Window
from models.advice.windows.ranges import Control, Span, limits_span, practice
from models.advice.windows.study import Study
from models.phosphorus.features import recorded_signals, steel_weight_t
from models.phosphorus.history import History
from plant.catalogue import DERIVED_CONTROLS, PER_TONNE
from plant.config import Converter, Range
from plant.records import Heats

MOST_GRADES = 12
NEAR_LIMIT = 0.9
RECENT_HEATS = 300


def converter_windows(heats: Heats, unit: Converter, regimes: "pd.Series[str]", previous: pd.DataFrame) -> Advice:
    """Returns the windows, with effects in ppm. `regimes` is aligned with `heats.inputs`; `previous` are in force."""
    history = History(heats, unit)
    table = history.inputs[["tapped_at", "grade", *recorded_signals(history.inputs, unit)]].assign(
        **{name: history.features[name] for name in DERIVED_CONTROLS if name in history.features},
        p_ppm=history.targets(),
    )
    usable = table["p_ppm"].notna().to_numpy()
    by_regime = {str(name): rows for name, rows in table[usable].groupby(regimes.to_numpy()[usable])}
    found = find_windows([_study(name, rows, unit) for name, rows in by_regime.items()], previous)
    found.sort(key=lambda each: (-_threat(by_regime[each.study.regime], unit), each.later.high))
    start = history.campaign_start[-1] if len(history) else 0
    windows = [
        _window(each, by_regime[each.study.regime], history.tapped_at[start] if start else None) for each in found
    ]
    return Advice(Window.table(windows), {})


def _study(regime: str, heats: pd.DataFrame, unit: Converter) -> Study:
    signals = heats.drop(columns=["tapped_at", "grade", "p_ppm"]).dropna(axis=1, how="all")
    signals = signals.drop(columns=[main for main, total in MAIN_BLOW.items() if main in signals and total in signals])
    controls = [
        _control(name, signals, unit)
        for name, signal in unit.measured.items()
        if signal.control
        and name in signals
        and signal.unit not in TIME_UNITS
        and not (name in RESULTS and LIME in signals)
    ]
    grades = {f"grade {grade}": heats["grade"] == grade for grade in heats["grade"].value_counts().index[1:MOST_GRADES]}
    # Effects on P multiply. Clipping keeps one mistyped result from making or breaking a window.
    log_p = np.log(heats["p_ppm"].to_numpy(float))
    outcome, times = log_p.clip(*np.quantile(log_p, [0.005, 0.995])), pd.DatetimeIndex(heats["tapped_at"])
    return Study(regime, times, outcome, signals.assign(**grades), controls, smallest_effect=0.02, shortest_block_h=4)


def _control(name: str, signals: pd.DataFrame, unit: Converter) -> Control:
    followers = moving_with(name)
    if name in FLUXES and name != LIME and "basicity" in signals:
        # Any flux lowers P by the CaO that it brings. The question is whether it does better than lime.
        followers = followers - {"basicity"} | {LIME}
    return Control(name, limits_span(unit.limits.get(name), _per_heat(name, signals, unit)), frozenset(followers))


def _per_heat(name: str, heats: pd.DataFrame, unit: Converter) -> Range | None:
    """A limit given per tonne, as an amount for the typical heat."""
    limit = unit.limits.get(PER_TONNE.get(name, ""))
    if limit is None or np.isnan(steel_t := steel_weight_t(heats).median()):
        return None
    low, high = (None if end is None else end * steel_t for end in (limit.low, limit.high))
    return Range(low=low, high=high)


def _threat(heats: pd.DataFrame, unit: Converter) -> float:
    """The share of recent heats near or over their limit."""
    recent = heats.iloc[-RECENT_HEATS:]
    return float((recent["p_ppm"] > NEAR_LIMIT * recent["grade"].map(unit.turndown_limit_ppm).astype(float)).mean())


def _window(found: Candidate, heats: pd.DataFrame, changed_at: datetime | None) -> Window:
    # The effect is a factor on P. In ppm, it is what the later heats would gain by all moving inside.
    later, effect = found.study.later, found.later
    outside_ppm = heats["p_ppm"][later].mean() / (1 + expm1(effect.size) * found.inside[later].mean())
    circumstances = heats.reindex(columns=[HOT_METAL_P, AGE])[found.inside]
    hot_metal_p, age = (
        practice(values.dropna().to_numpy(float)) if values.notna().any() else Span(nan, nan)
        for _, values in circumstances.items()
    )
    return found.as_window(
        changed_at,
        outcome="p_ppm",
        effect=outside_ppm * expm1(effect.size),
        effect_low=outside_ppm * expm1(effect.low),
        effect_high=outside_ppm * expm1(effect.high),
        effect_share=expm1(effect.size),
        steel_t=steel_weight_t(heats).dropna().median() if found.control.name in PER_TONNE else nan,
        at_equal_basicity=found.control.name != LIME and LIME in found.control.followers,
        hot_metal_p_low=hot_metal_p.low,
        hot_metal_p_high=hot_metal_p.high,
        age_low=age.low,
        age_high=age.high,
    )
