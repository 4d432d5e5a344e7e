"""The balances of a simulated blow: oxygen from the elements burnt, slag from their oxides and the fluxes, and end
temperature from the heat left over. Phosphorus moves toward a Healy-type partition, as far as stirring allows.

`heats` holds what a plant records. `unrecorded` holds the aims of each heat's route and what nobody measures.
"""

import numpy as np
import pandas as pd

from simulator.chance import Chance, Floats

O2_IN_FEO_NM3_KG = 0.156
O2_IN_ORE_NM3_KG = 0.19
ORE_COOLING_MJ_KG = 4.8
IRON_BURNING_MJ_KG = 12
OVERBLOW_SCATTER = 0.17
LANCE_SCATTER = 0.008

type Column = pd.Series[float]


def silica_kg(heats: pd.DataFrame) -> Column:
    """Returns the slag's SiO₂, from silicon and from gangue."""
    silicon_kg = 10 * heats["hot_metal_t"] * heats["hot_metal_si_pct"] + 0.75 * heats["fesi_charge_kg"]
    gangue_kg = 700
    return silicon_kg * 60.08 / 28.09 + gangue_kg


def cao_besides_lime_kg(heats: pd.DataFrame) -> Column:
    """Returns the CaO that the other fluxes bring."""
    return 0.53 * heats["limestone_kg"] + 0.55 * heats["dolomite_kg"] + 0.30 * heats["raw_dolomite_kg"]


def cool_and_blow(heats: pd.DataFrame, unrecorded: pd.DataFrame, chance: Chance) -> None:
    """Adds the ore, oxygen and blow time to `heats`, and the iron that the blow burns to `unrecorded`."""
    # Heat that is left over at the aim temperature is cooled with ore. The melter's estimate is imperfect, and a heat
    # short of fuel is blown on, burning iron.
    to_cool_mj = _surplus_mj(heats, unrecorded) - _steel_mj_per_c(heats) * chance.normal("heat estimate", 13)
    heats["ore_kg"] = (to_cool_mj / ORE_COOLING_MJ_KG).clip(lower=0)
    unrecorded["burnt_for_heat_kg"] = (-to_cool_mj / IRON_BURNING_MJ_KG).clip(lower=0, upper=1200)

    # Oxygen beyond what carbon and silicon take goes into the slag as FeO.
    usual_feo_kg, overblow = 4300 * (1 + 0.4 * unrecorded["double_slag"]), chance.factor("overblow", OVERBLOW_SCATTER)
    feo_kg = usual_feo_kg * overblow + 0.5 * unrecorded["burnt_for_heat_kg"]
    demand_nm3 = 1.05 * _carbon_kg(heats) + 0.37 * silica_kg(heats) + O2_IN_FEO_NM3_KG * feo_kg
    needed_nm3 = demand_nm3 - O2_IN_ORE_NM3_KG * heats["ore_kg"]
    heats["o2_main_nm3"] = needed_nm3 * chance.factor("lance", LANCE_SCATTER)
    reblow_nm3 = chance.happens("reblow", 0.12) * 450 * chance.factor("reblow oxygen", 0.4)
    heats["o2_total_nm3"] = heats["o2_main_nm3"] + reblow_nm3
    heats["blow_time_s"] = unrecorded["blow_time_s"] * chance.factor("blow time", 0.06) + 0.5 * reblow_nm3
    unrecorded["feo_kg"] = feo_kg + 2.0 * reblow_nm3

    # The oxygen of a plan tells only a part of the overblow. The rest is known to nobody before the blow.
    more_feo_kg, lance_error_kg = usual_feo_kg * (overblow - 1), (heats["o2_main_nm3"] - needed_nm3) / O2_IN_FEO_NM3_KG
    lance_scatter_kg = LANCE_SCATTER * needed_nm3 / O2_IN_FEO_NM3_KG
    told_share = 1 / (1 + (lance_scatter_kg / (OVERBLOW_SCATTER * usual_feo_kg)) ** 2)
    unrecorded["feo_surprise_kg"] = more_feo_kg - told_share * (more_feo_kg + lance_error_kg)
    unrecorded["feo_doubt_kg"] = np.sqrt(told_share) * lance_scatter_kg


def turndown(heats: pd.DataFrame, unrecorded: pd.DataFrame) -> pd.DataFrame:
    """Returns the true `end_temp_c`, `slag_kg`, `steel_t` and `p_pct` of blown heats."""
    left_over_mj = _surplus_mj(heats, unrecorded) - ORE_COOLING_MJ_KG * heats["ore_kg"]
    left_over_mj += IRON_BURNING_MJ_KG * unrecorded["burnt_for_heat_kg"]
    end_temp_c = unrecorded["end_temp_c"] + left_over_mj / _steel_mj_per_c(heats)

    feo_kg = unrecorded["feo_kg"]
    cao_kg = unrecorded["lime_quality"] * heats["lime_kg"] + cao_besides_lime_kg(heats)
    other_oxides_kg = 3200 + 0.36 * heats["dolomite_kg"] + 0.2 * heats["raw_dolomite_kg"] + 0.3 * heats["dust_kg"]
    slag_kg = cao_kg + silica_kg(heats) + feo_kg + other_oxides_kg
    iron_lost_t = (_carbon_kg(heats) + 0.47 * silica_kg(heats) + 0.78 * feo_kg - 0.62 * heats["ore_kg"]) / 1000 + 4
    steel_t = heats["hot_metal_t"] + heats["scrap_t"] - iron_lost_t + unrecorded["more_steel_t"]

    # Lime dissolves up to saturation, and limestone beyond about 8 kg/t calcines too late to help.
    late_cao_kg = 0.53 * (heats["limestone_kg"] - 1600).clip(lower=0)
    dissolved_cao_pct = 52 * np.tanh(100 * (cao_kg - late_cao_kg) / slag_kg / 52)
    partition = healy_partition(end_temp_c, dissolved_cao_pct, 78 * feo_kg / slag_kg)
    charged_p_pct = (heats["hot_metal_t"] * heats["hot_metal_p_pct"] + 0.02 * heats["scrap_t"]) / steel_t
    equilibrium_pct = charged_p_pct / (1 + partition * slag_kg / 1000 / steel_t)
    # Bottom plugs wear over a campaign, so the same argon stirs less.
    transfer_units = 3.6 * (heats["ar_total_nm3"] / 240) ** 0.12 * (1 - 0.1 * unrecorded["wear"])
    p_pct = (equilibrium_pct + (charged_p_pct - equilibrium_pct) * np.exp(-transfer_units)) * unrecorded["p_factor"]
    return pd.DataFrame({"end_temp_c": end_temp_c, "slag_kg": slag_kg, "steel_t": steel_t, "p_pct": p_pct})


def healy_partition(temp_c: Column, cao_pct: Floats, iron_pct: Column) -> Column:
    """Returns (%P) in slag over [%P] in steel, in the form of Healy (1970), with a constant set to works' levels."""
    log_partition = 22_350 / (temp_c + 273.15) + 0.08 * cao_pct + 2.5 * np.log10(iron_pct) - 15.4
    partition: Column = 10**log_partition
    return partition


def _carbon_kg(heats: pd.DataFrame) -> Column:
    return 10 * heats["hot_metal_t"] * (heats["hot_metal_c_pct"] - 0.05) + 0.85 * heats["c_charge_kg"]


def _steel_mj_per_c(heats: pd.DataFrame) -> Column:
    return 0.84 * (heats["hot_metal_t"] + heats["scrap_t"]) + 45


def _surplus_mj(heats: pd.DataFrame, unrecorded: pd.DataFrame) -> Column:
    """The heat that is left at the aim temperature, before any ore."""
    released_mj = 12.2 * _carbon_kg(heats) + 13.5 * silica_kg(heats) + 29 * heats["al_charge_kg"] + 22_000
    warming_mj = _steel_mj_per_c(heats) * (unrecorded["end_temp_c"] - heats["hot_metal_temp_c"])
    fluxes_mj = 1.6 * (heats["lime_kg"] + heats["dolomite_kg"]) + 3.0 * (
        heats["limestone_kg"] + heats["raw_dolomite_kg"] + heats["dust_kg"]
    )
    return released_mj - warming_mj - 1150 * heats["scrap_t"] - fluxes_mj - 12_000 * unrecorded["double_slag"]
