"""The ranges of a converter's controls that went with lower P, for each regime."""

from dataclasses import replace
from math import expm1, hypot

import numpy as np
import pandas as pd

from models.advice.windows.advice import Advice, Reading, limits_span, windows_table
from models.advice.windows.engine import Study, Window, find_windows
from models.advice.windows.ranges import Control, Span, practice
from models.advice.windows.recipes import charge_recipes, joint_recipe
from models.phosphorus.features import feature_name, feature_signals, recorded_signals, steel_weight_t
from models.phosphorus.history import History
from plant.catalogue import DERIVED_CONTROLS, PER_TONNE
from plant.config import PPM_PER_PCT, Converter, Range
from plant.records import Heats

MAIN_BLOW = {"o2_main_nm3": "o2_total_nm3", "n2_main_nm3": "n2_total_nm3", "ar_main_nm3": "ar_total_nm3"}
"""Each is nearly a copy of its total, and is studied only where the total is not recorded."""
SIDE_FLUXES = ("limestone_kg", "dolomite_kg", "raw_dolomite_kg", "lime_share")
REPEATS = {"lime_kg": "basicity", "lime_share": "limestone_kg"}
FUELS = ("al_charge_kg", "c_charge_kg", "fesi_charge_kg")
OXYGEN_RESULTS = ("slag_kg", "end_carbon_pct", "oxygen_activity_ppm", "reblow", "steel_t")
CONDITIONS = {"hot_metal_p_pct": "hot-metal P", "age": "lining age"}
DIFFERS = 3.0
"""Standard errors by which an effect must differ between the two halves of a condition to be mentioned."""
NEAR_LIMIT = 0.9
RECENT_HEATS = 300


def converter_windows(heats: Heats, unit: Converter, regimes: "pd.Series[str]", previous: pd.DataFrame) -> Advice:
    """`regimes` is aligned with `heats.inputs`, and `previous` holds the windows in force.

    Amounts are per heat, in the catalogue's units. Effects are in ppm; lower is better. The findings are
    "joint_recipe" and "charge_recipes", whose columns `models.advice.windows.recipes` describes.
    """
    history = History(heats, unit)
    table = history.inputs[["tapped_at", "grade", *recorded_signals(history.inputs, unit)]].assign(
        **{name: history.features[name] for name in DERIVED_CONTROLS if name in history.features},
        p_pct=history.p_ppm() / PPM_PER_PCT,
    )
    usable = history.trainable & table["p_pct"].notna().to_numpy()
    by_regime = {str(name): rows for name, rows in table[usable].groupby(regimes.to_numpy()[usable])}
    windows = find_windows([_study(name, rows, unit) for name, rows in by_regime.items()], previous)

    threat = {name: _threat(rows, unit) for name, rows in by_regime.items()}
    windows = sorted(
        windows, key=lambda each: (-threat[each.study.regime], any(map(each.repeats, windows)), each.effect.high)
    )
    readings = [(window, _reading(window, by_regime[window.study.regime], unit)) for window in windows]
    changed = history.campaign_start[-1] if len(history) else 0
    return Advice(
        windows_table(readings, history.tapped_at[changed] if changed else None),
        {"joint_recipe": joint_recipe(windows, by_regime, unit), "charge_recipes": charge_recipes(windows, by_regime)},
    )


def _study(regime: str, heats: pd.DataFrame, unit: Converter) -> Study:
    signals = heats.drop(columns=["tapped_at", "grade", "p_pct"]).dropna(axis=1, how="all")
    signals = signals.drop(columns=[main for main, total in MAIN_BLOW.items() if main in signals and total in signals])
    controls = [control for name in signals if (control := _control(str(name), signals, unit))]
    common = heats["grade"].value_counts().iloc[1:12].index
    grades = {f"grade {grade}": (heats["grade"] == grade).astype(float) for grade in common}
    # Effects on P multiply. Clipping keeps one mistyped result from making or breaking a window.
    log_p = np.log(heats["p_pct"].to_numpy(float))
    return Study(
        regime,
        pd.DatetimeIndex(heats["tapped_at"]),
        log_p.clip(*np.quantile(log_p, [0.005, 0.995])),
        signals.assign(**grades),
        controls,
        smallest_effect=0.02,
        shortest_block_h=4,
    )


def _control(name: str, signals: pd.DataFrame, unit: Converter) -> Control | None:
    """The controls are not independent knobs: this says what each one takes along."""
    signal = replace(feature_signals(unit)[feature_name(name)], name=name)
    if not signal.control:
        return None
    control = Control(
        signal, limits_span(unit.limits.get(name), _per_heat(name, signals, unit)), repeats=REPEATS.get(name, "")
    )
    if name in ("lime_kg", "basicity"):
        return replace(control, moves_with=("lime_kg", "basicity", "lime_share", "slag_kg"))
    if name in SIDE_FLUXES and "basicity" in signals:
        remark = "Lime is adjusted so that the basicity stays the same."
        return replace(control, moves_with=("lime_kg", "lime_share", "slag_kg", control.repeats), remark=remark)
    if name == "lime_share":
        return replace(control, moves_with=("lime_kg", "limestone_kg", "slag_kg"))
    if name in SIDE_FLUXES:
        return replace(control, moves_with=("lime_share", "slag_kg"))
    if name in ("ore_kg", "dust_kg") or name.startswith("o2_"):
        return replace(control, moves_with=OXYGEN_RESULTS)
    if name in FUELS:
        # A fuel comes with the oxygen that burns it. At equal oxygen it would only seem to starve the slag.
        return replace(control, moves_with=(*OXYGEN_RESULTS, "o2_total_nm3", "o2_main_nm3", "ore_kg"))
    if signal.unit in ("s", "min", "h"):
        sign_of = "double slag or a reblow" if name == "blow_time_s" else "a difficult heat"
        remark = f"A long time is a sign of {sign_of}, not a setting."
        return replace(control, may_rise=False, remark=remark)
    return control


def _typical_steel_t(heats: pd.DataFrame) -> float:
    weights = steel_weight_t(heats).dropna()
    return float(weights.median()) if len(weights) else np.nan


def _per_heat(name: str, heats: pd.DataFrame, unit: Converter) -> Range | None:
    """A limit given per tonne, as an amount for the typical heat."""
    limit = unit.limits.get(PER_TONNE.get(name, ""))
    if limit is None or np.isnan(steel_t := _typical_steel_t(heats)):
        return None
    low, high = (None if end is None else end * steel_t for end in (limit.low, limit.high))
    return Range(low=low, high=high)


def _threat(heats: pd.DataFrame, unit: Converter) -> float:
    """The share of recent heats near or over their limit."""
    recent = heats.iloc[-RECENT_HEATS:]
    limits_ppm = recent["grade"].map(unit.turndown_limit_ppm).astype(float)
    return float((PPM_PER_PCT * recent["p_pct"] > NEAR_LIMIT * limits_ppm).mean())


def _reading(window: Window, heats: pd.DataFrame, unit: Converter) -> Reading:
    # The effect is a factor on P. In ppm, it is what the later heats would gain by all moving inside.
    later = window.study.later
    shrink = expm1(window.effect.size)
    outside_ppm = PPM_PER_PCT * heats["p_pct"][later].mean() / (1 + shrink * window.inside[later].mean())
    size, low, high = (outside_ppm * expm1(end) for end in (window.effect.size, window.effect.low, window.effect.high))
    signal, steel_t = window.control.signal, _typical_steel_t(heats)
    aside = ""
    if signal.name in PER_TONNE and np.isfinite(steel_t):
        per_tonne = Span(*(float(f"{end / steel_t:.2g}") for end in (window.span.low, window.span.high)))
        aside = f"({per_tonne} {signal.unit}/t in a {steel_t:.0f} t heat)"
    result = f"P was {-size:.1f} ppm ({-shrink:.0%}) lower"
    return Reading((size, low, high), "ppm", result, _condition(window, heats, unit), aside)


def _condition(window: Window, heats: pd.DataFrame, unit: Converter) -> str:
    """Where the evidence comes from, and where within that the effect is clearly larger."""
    parts = []
    for name, label in CONDITIONS.items():
        values = heats.reindex(columns=[name])[name].to_numpy(float)
        known = np.isfinite(values)
        if not (known & window.inside).any():
            continue
        part = f"{label} {practice(values[known & window.inside])} {unit.measured[name].unit}"
        middle = float(f"{np.median(values[known]):.2g}")
        below, above = window.effects_among(values <= middle, values > middle)
        if abs(below.size - above.size) > DIFFERS * hypot(below.error, above.error):
            part += f" (more so {'below' if below.size < above.size else 'above'} {Span(middle, middle)})"
        parts.append(part)
    text = "; ".join(parts)
    return text[:1].upper() + text[1:]
