"""A simulated 200 t converter with three routes.

Each heat is charged as a melter would, with scatter, and then follows from balances: oxygen from the elements
burnt, slag from their oxides and the fluxes, end temperature from the heat left over. Phosphorus moves toward a
Healy-type partition between slag and steel, as far as stirring and time allow. Nitrogen and sulphur have no effect.
"""

from datetime import datetime

import numpy as np
import pandas as pd

from simulator.chance import Chance, Floats

CAMPAIGN_DAYS = 300
FIRST_RELINE_DAY = 170
DECIMALS = {"pct": 4, "t": 1}
"""By unit suffix. Other signals are recorded as whole numbers."""
BLANK_CELLS = ("hot_metal_c_pct", "hot_metal_temp_c", "n2_total_nm3", "slag_kg")

ROUTES = pd.DataFrame(
    [
        ("S235JR", 0.22, 0.085, 46, 1668, 2.9, 13, 90, 960, 0),
        ("S355J2", 0.18, 0.085, 46, 1668, 2.9, 13, 90, 960, 0),
        ("L450M", 0.24, 0.072, 37, 1648, 3.5, 7, 240, 1200, 0),
        ("L485M", 0.21, 0.072, 37, 1648, 3.5, 7, 240, 1200, 0),
        ("X7Ni9", 0.15, 0.048, 24, 1625, 4.6, 6, 620, 2700, 1),
    ],
    columns=[
        *("grade", "share", "hot_metal_p_pct", "scrap_t", "end_temp_c", "basicity"),
        *("limestone_kg_t", "argon_nm3", "blow_time_s", "double_slag"),
    ],
)
"""Each grade's share of the orders, and the aims of its route."""


def simulate_converter(start: datetime, end: datetime, seed: int = 0, heats_per_day: int = 12) -> pd.DataFrame:
    """The heats tapped from `start` to `end`, as `Batch.rows`. A later `end` only adds heats and lab results."""
    first, last = (pd.Timestamp(moment).tz_convert("UTC") for moment in (start, end))
    count = max(0, int((last - first) / pd.Timedelta(days=1) * heats_per_day)) + 1
    chance = Chance(seed, count)
    number = np.arange(count)
    day = (number + 0.2 + 0.6 * chance.uniform("tap time")) / heats_per_day
    # Orders come in short sequences of one grade.
    order = chance.uniform("grade")[number - number % 3]
    aims = ROUTES.iloc[np.searchsorted(ROUTES["share"].cumsum().iloc[:-1], order)].reset_index(drop=True)

    heats = _charge(aims, chance, heats_per_day)
    heats["age"] = (number + (CAMPAIGN_DAYS - FIRST_RELINE_DAY) * heats_per_day) % (CAMPAIGN_DAYS * heats_per_day) + 1.0
    p_pct = _blow(heats, aims, chance, heats_per_day)
    heats = heats.round({name: DECIMALS.get(name.rpartition("_")[2], 0) for name in heats.columns})
    for name in BLANK_CELLS:
        heats[name] = heats[name].mask(chance.happens(f"{name} blank", 0.008))

    tapped_at = pd.Series(first + pd.to_timedelta((day * 86_400).round(), unit="s")).dt.floor("s").dt.as_unit("us")
    delay_min = 22 * chance.factor("lab delay", 0.3) * np.where(chance.happens("lab backlog", 0.04), 15, 1)
    lab_at = tapped_at + pd.to_timedelta(delay_min.round(), unit="min")
    reported = (lab_at <= last) & ~chance.happens("sample lost", 0.01)
    keys = {
        "heat_id": [f"S{100_001 + heat}" for heat in number],
        "tapped_at": tapped_at,
        "grade": aims["grade"],
        "lab_at": lab_at.where(reported),
        "p_pct": (p_pct + chance.normal("spectrometer", 0.0002)).clip(lower=0.0005).round(4).where(reported),
    }
    return pd.concat([pd.DataFrame(keys), heats], axis=1)[tapped_at <= last]


def _charge(aims: pd.DataFrame, chance: Chance, heats_per_day: int) -> pd.DataFrame:
    """The metal that arrives and the fluxes and gases that the melter chooses for it."""

    def sometimes(name: str, share: float, usual_kg: float) -> Floats:
        return np.where(chance.happens(f"{name} used", share), usual_kg * chance.factor(name, 0.45), 0.0)

    heats = pd.DataFrame({"scrap_t": aims["scrap_t"] + chance.normal("scrap", 3)})
    heats["hot_metal_t"] = 218 + chance.normal("charge", 5) - heats["scrap_t"]
    heats["hot_metal_c_pct"] = 4.5 + chance.normal("carbon", 0.13)
    silicon = 0.45 * chance.factor("silicon", 0.22) * np.exp(chance.wander("hearth heat", 0.16, heats_per_day))
    heats["hot_metal_si_pct"] = silicon
    ore_blend = np.exp(chance.wander("ore blend", 0.06, 40 * heats_per_day))
    heats["hot_metal_p_pct"] = aims["hot_metal_p_pct"] * ore_blend * chance.factor("phosphorus", 0.08)
    heats["hot_metal_s_pct"] = 0.012 * chance.factor("sulphur", 0.5) / (1 + 3 * aims["double_slag"])
    heats["hot_metal_temp_c"] = 1345 + 60 * (silicon - 0.45) + chance.normal("hot metal temperature", 22)

    heats["limestone_kg"] = 200 * (aims["limestone_kg_t"] + chance.normal("limestone", 6)).clip(lower=0)
    heats["dolomite_kg"] = 900 * aims["basicity"] * chance.factor("dolomite", 0.22)
    heats["raw_dolomite_kg"] = sometimes("raw dolomite", 0.35, 1500)
    heats["dust_kg"] = sometimes("dust", 0.4, 1400)
    heats["al_charge_kg"] = sometimes("aluminium", 0.5, 200)
    heats["c_charge_kg"] = sometimes("carbon charge", 0.25, 400)
    heats["fesi_charge_kg"] = sometimes("ferrosilicon", 0.12, 350)
    wanted_cao_kg = aims["basicity"] * chance.factor("basicity", 0.13) * _silica_kg(heats)
    heats["lime_kg"] = ((wanted_cao_kg - _cao_besides_lime_kg(heats)) / 0.92).clip(lower=1000)

    heats["ar_total_nm3"] = aims["argon_nm3"] * chance.factor("argon", 0.33)
    heats["ar_main_nm3"] = heats["ar_total_nm3"] * (0.3 + 0.2 * chance.uniform("argon split"))
    heats["n2_total_nm3"] = 1400 * chance.factor("nitrogen", 0.3)
    heats["n2_main_nm3"] = 80 * chance.factor("main nitrogen", 0.5)
    return heats


def _silica_kg(heats: pd.DataFrame) -> "pd.Series[float]":
    silicon_kg = 10 * heats["hot_metal_t"] * heats["hot_metal_si_pct"] + 0.75 * heats["fesi_charge_kg"]
    gangue_kg = 700
    return silicon_kg * 60.08 / 28.09 + gangue_kg


def _cao_besides_lime_kg(heats: pd.DataFrame) -> "pd.Series[float]":
    return 0.53 * heats["limestone_kg"] + 0.55 * heats["dolomite_kg"] + 0.30 * heats["raw_dolomite_kg"]


def _blow(heats: pd.DataFrame, aims: pd.DataFrame, chance: Chance, heats_per_day: int) -> "pd.Series[float]":
    """Adds the ore, oxygen, slag, steel and end temperature to `heats`, and returns the steel's true P in percent."""
    metal_t = heats["hot_metal_t"] + heats["scrap_t"]
    carbon_kg = 10 * heats["hot_metal_t"] * (heats["hot_metal_c_pct"] - 0.05) + 0.85 * heats["c_charge_kg"]
    silica_kg = _silica_kg(heats)

    # Heat balance in MJ: what is left over at the aim temperature is cooled with ore. The melter's estimate is
    # imperfect, and a heat short of fuel is blown on, burning iron.
    steel_mj_per_c = 0.84 * metal_t + 45
    released_mj = 12.2 * carbon_kg + 13.5 * silica_kg + 29 * heats["al_charge_kg"] + 22_000
    warming_mj = steel_mj_per_c * (aims["end_temp_c"] - heats["hot_metal_temp_c"]) + 1150 * heats["scrap_t"]
    fluxes_mj = 1.6 * (heats["lime_kg"] + heats["dolomite_kg"]) + 3.0 * (
        heats["limestone_kg"] + heats["raw_dolomite_kg"] + heats["dust_kg"]
    )
    surplus_mj = released_mj - warming_mj - fluxes_mj - 12_000 * aims["double_slag"]
    to_cool_mj = surplus_mj - steel_mj_per_c * chance.normal("heat estimate", 13)
    heats["ore_kg"] = (to_cool_mj / 4.8).clip(lower=0)
    burnt_for_heat_kg = (-to_cool_mj / 12).clip(lower=0, upper=1200)
    left_over_mj = surplus_mj - 4.8 * heats["ore_kg"] + 12 * burnt_for_heat_kg
    heats["end_temp_c"] = aims["end_temp_c"] + left_over_mj / steel_mj_per_c

    # Oxygen beyond what carbon and silicon take goes into the slag as FeO.
    feo_kg = 4300 * (1 + 0.4 * aims["double_slag"]) * chance.factor("overblow", 0.17) + 0.5 * burnt_for_heat_kg
    demand_nm3 = 1.05 * carbon_kg + 0.37 * silica_kg + 0.156 * feo_kg - 0.19 * heats["ore_kg"]
    heats["o2_main_nm3"] = demand_nm3 * chance.factor("lance", 0.008)
    reblow_nm3 = chance.happens("reblow", 0.12) * 450 * chance.factor("reblow oxygen", 0.4)
    heats["o2_total_nm3"] = heats["o2_main_nm3"] + reblow_nm3
    heats["blow_time_s"] = aims["blow_time_s"] * chance.factor("blow time", 0.06) + 0.5 * reblow_nm3
    feo_kg += 2.0 * reblow_nm3

    lime_quality = 0.92 * np.exp(chance.wander("lime quality", 0.04, 25 * heats_per_day))
    cao_kg = lime_quality * heats["lime_kg"] + _cao_besides_lime_kg(heats)
    other_oxides_kg = 3200 + 0.36 * heats["dolomite_kg"] + 0.2 * heats["raw_dolomite_kg"] + 0.3 * heats["dust_kg"]
    slag_kg = cao_kg + silica_kg + feo_kg + other_oxides_kg
    heats["slag_kg"] = slag_kg * chance.factor("slag scale", 0.05)
    iron_lost_t = (carbon_kg + 0.47 * silica_kg + 0.78 * feo_kg - 0.62 * heats["ore_kg"]) / 1000 + 4
    heats["steel_t"] = metal_t - iron_lost_t + chance.normal("steel scale", 1)

    # Lime dissolves up to saturation, and limestone beyond about 8 kg/t calcines too late to help.
    late_cao_kg = 0.53 * (heats["limestone_kg"] - 1600).clip(lower=0)
    dissolved_cao_pct = 52 * np.tanh(100 * (cao_kg - late_cao_kg) / slag_kg / 52)
    partition = healy_partition(heats["end_temp_c"], dissolved_cao_pct, 78 * feo_kg / slag_kg)
    charged_p_pct = (heats["hot_metal_t"] * heats["hot_metal_p_pct"] + 0.02 * heats["scrap_t"]) / heats["steel_t"]
    equilibrium_pct = charged_p_pct / (1 + partition * slag_kg / 1000 / heats["steel_t"])
    # Bottom plugs wear over a campaign, so the same argon stirs less.
    wear = heats["age"] / (CAMPAIGN_DAYS * heats_per_day)
    transfer_units = 3.6 * (heats["ar_total_nm3"] / 240) ** 0.12 * (1 - 0.1 * wear)
    p_pct: pd.Series[float] = equilibrium_pct + (charged_p_pct - equilibrium_pct) * np.exp(-transfer_units)
    return p_pct * chance.factor("sampling", 0.09) * np.exp(chance.wander("slag carried over", 0.06, heats_per_day))


def healy_partition(temp_c: "pd.Series[float]", cao_pct: Floats, iron_pct: "pd.Series[float]") -> "pd.Series[float]":
    """(%P) in slag over [%P] in steel, in the form of Healy (1970), with a constant set to give works' levels."""
    log_partition = 22_350 / (temp_c + 273.15) + 0.08 * cao_pct + 2.5 * np.log10(iron_pct) - 15.4
    partition: pd.Series[float] = 10**log_partition
    return partition
