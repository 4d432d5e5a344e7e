"""The paper's Table 1 features from raw heat records: amounts per tonne (equations 1-2) and the slag balance (3-9).

Each heat's features come from its own record alone, and never from its P.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from models.common.contracts import Floats
from plant.catalogue import PER_TONNE, Signal
from plant.config import Converter
from plant.entries import Flux, FluxName

type Columns = dict[str, Floats]
"""Signals or features by name. One plan takes twenty times as long in pandas."""

DEFAULT_FLUXES: dict[FluxName, Flux] = {
    # Typical commercial analyses. The plant file's `fluxes` replace them one flux at a time.
    "lime": Flux(cao_pct=90, mgo_pct=2, al2o3_pct=0.5, sio2_pct=2),
    "limestone": Flux(cao_pct=52, mgo_pct=1.5, al2o3_pct=0.5, sio2_pct=2),
    "dolomite": Flux(cao_pct=52, mgo_pct=34, al2o3_pct=0.5, sio2_pct=2),
    "raw_dolomite": Flux(cao_pct=30, mgo_pct=20, al2o3_pct=0.3, sio2_pct=1.5),
    "ore": Flux(cao_pct=1, mgo_pct=0.5, al2o3_pct=1, sio2_pct=5),
    "dust": Flux(cao_pct=10, mgo_pct=3, al2o3_pct=1, sio2_pct=3),
}
OXIDES = {"cao": "CaO", "mgo": "MgO", "al2o3": "Al₂O₃", "sio2": "SiO₂"}
SIO2_PER_SI = 60.083 / 28.085
AL2O3_PER_AL = 101.961 / (2 * 26.982)
SI_IN_FERROSILICON = 0.75
METALLIC_YIELD = 0.92
"""Tonnes of steel from a tonne of hot metal and scrap, for heats whose steel was not weighed."""

MAIN_FLUXES = ("lime_kg_t", "limestone_kg_t", "dolomite_kg_t")
RATIOS = ("basicity", "binary_basicity", "lime_share")
BALANCE_FEATURES = (*(f"{oxide}_{unit}" for oxide in OXIDES for unit in ("kg_t", "pct")), *RATIOS)

CONTRIBUTION_NAMES = ("base", "regime", "lab_correction", "recent_heats")
"""Contributions that are not features. A plant's own signal of such a name gets the suffix `_signal`."""

_DERIVED = [
    Signal("scrap_kg_t", "Scrap", "kg/t"),
    *(Signal(f"{oxide}_kg_t", f"{label} charged", "kg/t") for oxide, label in OXIDES.items()),
    *(Signal(f"{oxide}_pct", f"{label} in slag", "%") for oxide, label in OXIDES.items()),
    Signal("basicity", "Basicity", "", control=True, cost="flux cost, slag volume and undissolved lime"),
    Signal("binary_basicity", "CaO/SiO₂", ""),
    Signal("lime_share", "Lime share of lime and limestone", "", control=True, cost="flux cost and the heat balance"),
]


def feature_signals(unit: Converter) -> dict[str, Signal]:
    """Returns every feature that `heat_features` can give for this unit."""
    signals = {signal.name: signal for signal in _DERIVED}
    for name, feature in PER_TONNE.items():
        amount = unit.measured[name]
        signals[feature] = replace(amount, name=feature, unit=f"{amount.unit}/t", possible=(0, np.inf))
    for name, signal in unit.measured.items():
        if name != "p_pct":
            signals[feature_name(name)] = replace(signal, name=feature_name(name))
    return signals


def feature_name(signal: str) -> str:
    """Returns the feature name of a signal that is used as it was measured."""
    return f"{signal}_signal" if signal in CONTRIBUTION_NAMES else signal


def features_of(signal: str) -> set[str]:
    """Returns the names under which a signal can be a feature: as measured, and per tonne."""
    return {feature_name(signal), (PER_TONNE | {"scrap_t": "scrap_kg_t"}).get(signal, feature_name(signal))}


def recorded_signals(inputs: pd.DataFrame, unit: Converter) -> list[str]:
    """Returns the unit's input signals that have a value for any of these heats."""
    present = [name for name in unit.measured if name != "p_pct" and name in inputs]
    return [name for name, recorded in zip(present, inputs[present].notna().any(), strict=True) if recorded]


def columns_of(frame: pd.DataFrame, names: list[str]) -> Columns:
    """Returns those of the named columns that have any value."""
    present = set(frame.columns)
    columns = {name: frame[name].to_numpy(float, na_value=np.nan) for name in names if name in present}
    return {name: column for name, column in columns.items() if not np.isnan(column).all()}


def heat_features(inputs: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """Returns a row a heat, with every feature that the recorded signals allow. What cannot be worked out is NaN."""
    features = feature_columns(columns_of(inputs, [name for name in unit.measured if name != "p_pct"]), unit)
    return pd.DataFrame(features, index=inputs.index, dtype=float)


@np.errstate(divide="ignore", invalid="ignore")
def feature_columns(raw: Columns, unit: Converter) -> Columns:
    """Returns the features of these signals. A shop that weighs neither steel nor hot metal keeps its amounts."""
    features = {feature_name(name): values for name, values in raw.items()}
    derived = slag_balance(raw, unit)
    if "steel_t" in raw or "hot_metal_t" in raw:
        steel_t = tapped_steel_t(raw)
        derived |= {PER_TONNE[name]: features.pop(name) / steel_t for name in PER_TONNE if name in raw}
        if "scrap_t" in raw:
            derived["scrap_kg_t"] = features.pop("scrap_t") * 1000 / steel_t
    if "lime_kg" in raw and "limestone_kg" in raw:
        derived["lime_share"] = raw["lime_kg"] / (raw["lime_kg"] + raw["limestone_kg"])
    # What the plant measures under a derived feature's name, such as an analysed basicity, replaces the estimate.
    features |= {name: values for name, values in derived.items() if name not in unit.measured}
    return {name: np.where(np.isinf(values), np.nan, values) for name, values in features.items()}


def tapped_steel_t(raw: Columns | pd.DataFrame) -> Floats:
    """Returns the steel as weighed, or else from the metallic charge."""
    return _column(raw, "steel_t", METALLIC_YIELD * metallic_charge_t(raw))


def metallic_charge_t(raw: Columns | pd.DataFrame) -> Floats:
    """Returns hot metal plus scrap."""
    return _column(raw, "hot_metal_t") + _column(raw, "scrap_t", 0)


def oxide_masses_kg(raw: Columns | pd.DataFrame, unit: Converter) -> Columns:
    """Returns the oxides that the fluxes bring, and those formed from silicon and aluminium (equations 3-6).

    A blank addition counts as none. Blank lime or hot-metal silicon leaves the oxide that it dominates unknown.
    """
    fluxes = DEFAULT_FLUXES | unit.fluxes
    added_kg = {name: _column(raw, f"{name}_kg", 0) for name in fluxes}
    masses = {
        oxide: np.asarray(sum(added_kg[name] * getattr(flux, f"{oxide}_pct") / 100 for name, flux in fluxes.items()))
        for oxide in OXIDES
    }
    hot_metal_kg = 1000 * _column(raw, "hot_metal_t", _column(raw, "steel_t"))
    hot_metal_si_kg = hot_metal_kg * _column(raw, "hot_metal_si_pct") / 100
    alloy_si_kg = SI_IN_FERROSILICON * _column(raw, "fesi_charge_kg", 0)
    return masses | {
        "sio2": masses["sio2"] + SIO2_PER_SI * (hot_metal_si_kg + alloy_si_kg),
        "al2o3": masses["al2o3"] + AL2O3_PER_AL * _column(raw, "al_charge_kg", 0),
        "cao": np.where(np.isnan(_column(raw, "lime_kg")), np.nan, masses["cao"]),
    }


def slag_balance(raw: Columns, unit: Converter) -> Columns:
    """Returns each oxide per tonne of steel and as a share of the slag, and the basicity (equations 7-9)."""
    if "lime_kg" not in raw:
        return {}
    masses_kg = oxide_masses_kg(raw, unit)
    steel_t, slag_kg = tapped_steel_t(raw), _column(raw, "slag_kg")
    balance = {f"{oxide}_kg_t": mass_kg / steel_t for oxide, mass_kg in masses_kg.items()}
    balance |= {f"{oxide}_pct": 100 * mass_kg / slag_kg for oxide, mass_kg in masses_kg.items()}
    # The slag's weight cancels out of equation 9, so basicity does not need it.
    balance["basicity"] = (masses_kg["cao"] + masses_kg["mgo"]) / masses_kg["sio2"]
    # Not in the paper. MgO binds little P, so the ratio without it often tells more.
    balance["binary_basicity"] = masses_kg["cao"] / masses_kg["sio2"]
    return {name: values for name, values in balance.items() if not np.isnan(values).all()}


def _column(raw: Columns | pd.DataFrame, name: str, otherwise: Floats | float = np.nan) -> Floats:
    values = np.asarray(raw.get(name, np.nan), float)
    return np.where(np.isnan(values), otherwise, values)
