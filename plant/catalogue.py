"""The signals that tuyere knows by name. One entry gives the import, the models and the reports all they need."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Signal:
    """A measured quantity in the unit in which it is stored and shown."""

    name: str
    label: str
    unit: str = ""
    possible: tuple[float, float] = (-inf, inf)
    """Readings outside this closed range are impossible and become missing values."""
    control: bool = False
    """Whether operators set it, and so whether a window may cover it."""
    cost: str = ""
    """What moving a control can cost that the models do not see."""


def _by_name(*signals: Signal) -> dict[str, Signal]:
    return {signal.name: signal for signal in signals}


FURNACE_KEYS = ("time",)
FURNACE_SIGNALS = _by_name(
    # Plants scale the index as they please; derived, it is Nm³/min per kPa.
    Signal("permeability", "Permeability index", "", (0, inf)),
    Signal("blast_flow_nm3_min", "Blast flow", "Nm³/min", (0, 15_000), True, "hot-metal output"),
    Signal("blast_pressure_kpa", "Blast pressure", "kPa", (0, 800)),
    Signal("top_pressure_kpa", "Top pressure", "kPa", (0, 500), True, "blower load and wear of top equipment"),
    Signal("pressure_drop_kpa", "Pressure drop", "kPa", (0, 400)),
    Signal("blast_temp_c", "Blast temperature", "°C", (0, 1450), True, "fuel rate and stove life"),
    Signal("oxygen_enrichment_pct", "Oxygen enrichment", "%", (0, 40), True, "oxygen cost and flame temperature"),
    Signal("coal_injection_t_h", "Coal injection", "t/h", (0, 200), True, "coke rate and hearth heat"),
    Signal("charging_rate_per_h", "Charging rate", "/h", (0, 60)),
    Signal("flame_temp_c", "Flame temperature", "°C", (0, 3000)),
    Signal("top_temp_c", "Top temperature", "°C", (0, 1000)),
    Signal("stave_temp_difference_c", "Stave temperature difference", "°C", (-20, 100)),
    Signal("stock_level_m", "Stock level", "m", (-30, 30), True, "burden distribution"),
    Signal("coke_rate_kg_t", "Coke rate", "kg/t", (0, 1500), True, "fuel cost and hearth heat"),
)

CONVERTER_KEYS = ("heat_id", "tapped_at", "grade", "lab_at")
"""Columns that are not numbers. `lab_at` is when the lab reported `p_pct`."""
CONVERTER_SIGNALS = _by_name(
    Signal("p_pct", "End-point P", "%", (0.00001, 0.5)),
    Signal("hot_metal_t", "Hot metal", "t", (1, 500)),
    Signal("scrap_t", "Scrap", "t", (0, 300)),
    Signal("steel_t", "Steel", "t", (1, 500)),
    Signal("hot_metal_c_pct", "Hot-metal C", "%", (2, 6.7)),
    Signal("hot_metal_si_pct", "Hot-metal Si", "%", (0, 4)),
    Signal("hot_metal_p_pct", "Hot-metal P", "%", (0.001, 2.5)),
    Signal("hot_metal_s_pct", "Hot-metal S", "%", (0, 0.5)),
    Signal("hot_metal_temp_c", "Hot-metal temperature", "°C", (1000, 1600)),
    Signal("end_temp_c", "End temperature", "°C", (1450, 1850), True, "a colder heat can freeze in the ladle"),
    Signal("age", "Lining age", "heats", (0, 100_000)),
    Signal("blow_time_s", "Blow time", "s", (120, 10_800), True, "tap-to-tap time and lining wear"),
    Signal("lime_kg", "Lime", "kg", (0, 60_000), True, "flux cost, slag volume and heat"),
    Signal("limestone_kg", "Limestone", "kg", (0, 60_000), True, "flux cost and the heat balance"),
    Signal("dolomite_kg", "Dolomite", "kg", (0, 60_000), True, "lining protection"),
    Signal("raw_dolomite_kg", "Raw dolomite", "kg", (0, 60_000), True, "lining protection and heat"),
    Signal("ore_kg", "Ore", "kg", (0, 60_000), True, "the heat balance and slopping"),
    Signal("dust_kg", "Dust briquettes", "kg", (0, 60_000), True, "the heat balance and slopping"),
    Signal("al_charge_kg", "Aluminium charge", "kg", (0, 10_000), True, "alloy cost and heat"),
    Signal("c_charge_kg", "Carbon charge", "kg", (0, 20_000), True, "heat and sulphur pick-up"),
    Signal("fesi_charge_kg", "Ferrosilicon charge", "kg", (0, 10_000), True, "alloy cost and lime demand"),
    Signal("o2_total_nm3", "Oxygen, total", "Nm³", (0, 60_000), True, "iron yield and lining wear"),
    Signal("o2_main_nm3", "Oxygen, main blow", "Nm³", (0, 60_000), True, "iron yield and lining wear"),
    Signal("n2_total_nm3", "Nitrogen, total", "Nm³", (0, 30_000), True, "nitrogen pick-up"),
    Signal("n2_main_nm3", "Nitrogen, main blow", "Nm³", (0, 30_000), True, "nitrogen pick-up"),
    Signal("ar_total_nm3", "Argon, total", "Nm³", (0, 10_000), True, "argon cost and bottom wear"),
    Signal("ar_main_nm3", "Argon, main blow", "Nm³", (0, 10_000), True, "argon cost and bottom wear"),
    Signal("slag_kg", "Slag", "kg", (100, 150_000), True, "iron yield and slag handling"),
    Signal("end_carbon_pct", "End carbon", "%", (0, 2)),
    Signal("oxygen_activity_ppm", "Oxygen activity", "ppm", (0, 3000)),
    Signal("reblow", "Reblow", "", (0, 10)),
    Signal("double_slag", "Double slag", "", (0, 1)),
)
