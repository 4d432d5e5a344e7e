"""The forecast for the latest running hour, had its controls been set otherwise."""

from collections.abc import Mapping
from math import isfinite, sqrt

import numpy as np
import pandas as pd

from models.common.contracts import Model, WhatIf
from models.permeability.hours import (
    BLAST_PRESSURE,
    DROP,
    FLOW,
    HOUR,
    INDEX,
    NOT_SIGNALS,
    TOP_PRESSURE,
    Series,
    hourly,
)
from models.permeability.system import predict
from models.permeability.warnings import main_reasons
from plant.config import Furnace
from plant.errors import InputError, NotEnoughData
from plant.records import Readings

ATMOSPHERE_KPA = 101.3
FLOW_EXPONENT = 1.7
"""In a bed of fixed resistance, the difference of the squared absolute pressures goes as flow to this power."""
FOLLOWS_R2 = 0.5
MIN_CHANGES = 48
SIMILAR_HOURS = 5
SIMILAR_AFTER_H = 4
FAMILIAR_SIGMAS = 1.0


def what_if(model: Model, readings: Readings, unit: Furnace, settings: Mapping[str, float]) -> WhatIf:
    """`readings` is also the practice against which the settings are judged, so give the training window.

    `rows`: the columns of `Predictions.rows`, and unchanged (the prediction without the settings), chance_in_band,
    reasons, unfamiliar. `similar`: time, the controls set, permeability, permeability_after_4_h, stayed_in_band.
    `inputs`: one row, with every signal.
    """
    hours = hourly(readings, unit)
    running = hours[(hours["state"] == "running") & hours[INDEX].notna()].drop(columns=NOT_SIGNALS)
    if running.empty:
        raise NotEnoughData(f"{unit.name} has no running hour from which to start.")
    now, present = running.index[-1], running.iloc[-1]
    _check(settings, present, unit)
    planned = _with_dependents(present, settings, running, unit)

    # A row at the hour's very end, blank if need be, marks that hour as complete.
    known = readings.reindex(readings.index[readings.index < now].append(pd.DatetimeIndex([now])))
    altered = known.copy()
    altered[altered.index > now - HOUR] += (planned - present).reindex(known.columns).fillna(0)
    before, after = predict(model, known, unit, now), predict(model, altered, unit, now)
    if not (after.rows["horizon_h"] > 0).any():
        raise InputError("At these settings the furnace counts as off blast or restarting, which is not forecast.")

    rows = after.rows.set_index("horizon_h", drop=False)
    unchanged = before.rows.set_index("horizon_h")["predicted"]
    effects = after.shap.set_axis(rows.index).sub(before.shap.set_axis(unchanged.index), fill_value=0)
    similar, unfamiliar = _similar(hours, planned, list(settings), unit)
    rows = rows.assign(
        unchanged=unchanged,
        chance_in_band=(1 - rows["chance_low"] - rows["chance_high"]).clip(lower=0),
        reasons=[
            _reasons(effects.loc[horizon_h], planned[INDEX] - present[INDEX], horizon_h, unit)
            for horizon_h in rows.index
        ],
        unfamiliar=unfamiliar,
    )
    return WhatIf(rows.reset_index(drop=True), similar, planned.to_frame().T.reset_index(drop=True))


def _check(settings: Mapping[str, float], present: Series, unit: Furnace) -> None:
    controls = [name for name, signal in unit.measured.items() if signal.control and name in present.dropna()]
    for name, value in settings.items():
        if name not in controls:
            raise InputError(
                f"{name!r} is not a control that {unit.name} recorded in its latest running hour. "
                f"Its controls: {', '.join(controls) or 'none'}."
            )
        signal = unit.measured[name]
        low, high = signal.possible
        if not (isfinite(value) and low <= value <= high):
            raise InputError(
                f"{name} = {value:g} is impossible: give a number from {low:g} to {high:g} {signal.unit}".strip() + "."
            )


def _with_dependents(present: Series, settings: Mapping[str, float], running: pd.DataFrame, unit: Furnace) -> Series:
    """Pressures follow the gas law through an unchanged bed; other signals, as they followed the controls before."""
    planned = present.copy()
    controls = [name for name in present.index if name in unit.measured and unit.measured[name].control]
    moved = pd.Series(dict(settings), dtype=float) - present[list(settings)]
    changes = running.asfreq("h").diff()
    causes = changes[controls].fillna(0).to_numpy()
    for name in present.index.difference([*controls, INDEX, DROP, BLAST_PRESSURE]):
        effect = changes[name].to_numpy()
        seen = np.isfinite(effect)
        if controls and seen.sum() >= MIN_CHANGES:
            slopes = np.linalg.lstsq(causes[seen], effect[seen])[0]
            if np.var(effect[seen] - causes[seen] @ slopes) < (1 - FOLLOWS_R2) * np.var(effect[seen]):
                planned[name] += slopes @ moved.reindex(controls, fill_value=0.0).to_numpy()
    planned.update(pd.Series(dict(settings), dtype=float))

    flow_share = planned[FLOW] / present[FLOW] if present.get(FLOW, 0) > 0 else 1.0
    drop_share = flow_share**FLOW_EXPONENT
    if present[DROP] > 0 and pd.notna(present.get(TOP_PRESSURE)):
        top, new_top = present[TOP_PRESSURE] + ATMOSPHERE_KPA, planned[TOP_PRESSURE] + ATMOSPHERE_KPA
        squares = ((top + present[DROP]) ** 2 - top**2) * drop_share
        drop_share = (sqrt(new_top**2 + squares) - new_top) / present[DROP]
    planned[DROP] = present[DROP] * drop_share
    planned[INDEX] = present[INDEX] * flow_share / drop_share if drop_share > 0 else 0.0
    if BLAST_PRESSURE in present:
        planned[BLAST_PRESSURE] += (planned - present).reindex([TOP_PRESSURE, DROP]).sum()
    return planned


def _reasons(effects: Series, at_once: float, horizon_h: int, unit: Furnace) -> str:
    parts = []
    if abs(at_once) > 1e-9:
        parts.append(
            f"Flow and pressures move the index by {float(f'{at_once:.2g}'):+g} at once, through an unchanged bed."
        )
    for sign, word in ((1, "Up"), (-1, "Down")):
        if horizon_h and (reasons := main_reasons(effects.round(9), sign, unit)):
            parts.append(f"{word} from there: {reasons}.")
    return " ".join(parts) or "No effect on the index is known."


def _similar(hours: pd.DataFrame, planned: Series, names: list[str], unit: Furnace) -> tuple[pd.DataFrame, bool]:
    """The nearest hours, from different days, and whether even the nearest is far off in some control."""
    index = hours[INDEX].where(hours["state"] == "running")
    later = [index.shift(-ahead) for ahead in range(1, SIMILAR_AFTER_H + 1)]
    table = (
        hours[[*names, INDEX]]
        .assign(
            permeability_after_4_h=later[-1],
            stayed_in_band=np.all([~((one < hours["band_low"]) | (one > hours["band_high"])) for one in later], axis=0),
        )[index.notna() & later[-1].notna()]
        .dropna()
    )
    compared = names or [INDEX]
    sigmas = table[compared].std().clip(lower=1e-9)
    distance = ((table[compared] - planned[compared]).abs() / sigmas).max(axis=1).sort_values(kind="stable")
    days = pd.DatetimeIndex(distance.index).tz_convert(unit.timezone).date
    nearest = distance[~pd.Index(days).duplicated()].head(SIMILAR_HOURS)
    return table.loc[nearest.index].reset_index(), not bool((nearest <= FAMILIAR_SIGMAS).any())
