"""The signals that tuyere knows by name. One entry gives the import, the models and the reports all they need."""

from dataclasses import dataclass, replace
from math import inf

PPM_PER_PCT = 10_000


@dataclass(frozen=True)
class Signal:
    """A measured quantity in the unit in which it is stored and shown."""

    name: str
    label: str
    unit: str = ""
    possible: tuple[float, float] = (-inf, inf)
    """Readings outside this closed range are impossible and become missing values."""
    typical: tuple[float, float] = (-inf, inf)
    """Where the median reading of any running plant lies. A column far outside it is in another unit."""
    cost: str = ""
    """What moving a control can cost that the models do not see."""
    control: bool = False
    """Whether operators set it, and so whether a window may cover it."""


def _by_name(*signals: Signal) -> dict[str, Signal]:
    """The known signals that have a cost are the controls."""
    return {signal.name: replace(signal, control=bool(signal.cost)) for signal in signals}


FURNACE_KEYS = ("time",)
FURNACE_SIGNALS = _by_name(
    # Plants scale the index as they please; derived, it is Nm³/min per kPa.
    Signal("permeability", "Permeability index", "", (0, inf)),
    # On a stopped furnace, flow and pressure gauges drift a little below zero.
    Signal("blast_flow_nm3_min", "Blast flow", "Nm³/min", (-100, 15_000), (300, 12_000), "hot-metal output"),
    Signal("blast_pressure_kpa", "Blast pressure", "kPa", (-10, 800), (60, 600)),
    Signal("top_pressure_kpa", "Top pressure", "kPa", (-10, 500), (5, 350), "blower load and wear of top equipment"),
    Signal("pressure_drop_kpa", "Pressure drop", "kPa", (-10, 400), (40, 300)),
    Signal("blast_temp_c", "Blast temperature", "°C", (0, 1450), (100, 1330), "fuel rate and stove life"),
    Signal("oxygen_enrichment_pct", "Oxygen enrichment", "%", (0, 40), cost="oxygen cost and flame temperature"),
    Signal("coal_injection_t_h", "Coal injection", "t/h", (0, 200), (0, 150), "coke rate and hearth heat"),
    Signal("charging_rate_per_h", "Charging rate", "/h", (0, 60)),
    Signal("flame_temp_c", "Flame temperature", "°C", (0, 3000), (1000, 2700)),
    Signal("top_temp_c", "Top temperature", "°C", (0, 1000)),
    Signal("stave_temp_difference_c", "Stave temperature difference", "°C", (-20, 100)),
    Signal("stock_level_m", "Stock level", "m", (-30, 30), (-30, 30), "burden distribution"),
    Signal("coke_rate_kg_t", "Coke rate", "kg/t", (0, 1500), cost="fuel cost and hearth heat"),
    # An analyser that is purging or has lost its sample reads about zero.
    Signal("top_gas_co_pct", "Top gas CO", "%", (2, 60), (10, 45)),
    Signal("top_gas_co2_pct", "Top gas CO₂", "%", (1, 50), (5, 40)),
    Signal("top_gas_h2_pct", "Top gas H₂", "%", (0, 30), (0.1, 20)),
    Signal("hot_metal_si_pct", "Hot-metal Si", "%", (0, 6), (0.03, 4)),
    Signal("hot_metal_temp_c", "Hot-metal temperature", "°C", (1000, 1700), (1200, 1620)),
)
HEARTH_SIGNALS = ("hot_metal_si_pct", "hot_metal_temp_c")
"""A furnace's signals that are sampled at each cast, and not logged all the time."""

REGIME_NAMES = ("VHP", "HP", "MP", "LP", "VLP", "ULP")
"""By falling P. A shop with one regime calls it "all"."""
CONVERTER_KEYS = ("heat_id", "tapped_at", "grade", "lab_at")
"""Columns that are not numbers. `lab_at` is when the lab reported `p_pct`."""
CONVERTER_CATEGORIES = {"crew": "Crew", "vessel": "Vessel", "lance": "Lance"}
"""The labels of the text columns that sort heats into groups."""
CONVERTER_SIGNALS = _by_name(
    Signal("p_pct", "End-point P", "%", (0.0003, 0.5), (0.0008, 0.15)),
    Signal("hot_metal_t", "Hot metal", "t", (1, 500), (5, 450)),
    Signal("scrap_t", "Scrap", "t", (0, 300), (0, 250)),
    Signal("steel_t", "Steel", "t", (1, 500), (5, 450)),
    Signal("hot_metal_c_pct", "Hot-metal C", "%", (2, 6.7), (2, 6)),
    Signal("hot_metal_si_pct", "Hot-metal Si", "%", (0, 4), (0.03, 2.5)),
    Signal("hot_metal_p_pct", "Hot-metal P", "%", (0.001, 2.5), (0.008, 2.5)),
    Signal("hot_metal_s_pct", "Hot-metal S", "%", (0, 0.5), (0.0005, 0.3)),
    Signal("hot_metal_temp_c", "Hot-metal temperature", "°C", (1000, 1600), (1100, 1520)),
    Signal("end_temp_c", "End temperature", "°C", (1450, 1850), (1500, 1780), "a colder heat can freeze in the ladle"),
    Signal("age", "Lining age", "heats", (0, 100_000)),
    Signal("blow_time_s", "Blow time", "s", (120, 10_800), (300, 7200), "tap-to-tap time and lining wear"),
    Signal("lime_kg", "Lime", "kg", (0, 60_000), (40, 30_000), "flux cost, slag volume and heat"),
    Signal("limestone_kg", "Limestone", "kg", (0, 60_000), (20, 30_000), "flux cost and the heat balance"),
    Signal("dolomite_kg", "Dolomite", "kg", (0, 60_000), (20, 30_000), "lining protection"),
    Signal("raw_dolomite_kg", "Raw dolomite", "kg", (0, 60_000), (20, 30_000), "lining protection and heat"),
    Signal("ore_kg", "Ore", "kg", (0, 60_000), (20, 30_000), "the heat balance and slopping"),
    Signal("dust_kg", "Dust briquettes", "kg", (0, 60_000), (20, 30_000), "the heat balance and slopping"),
    Signal("al_charge_kg", "Aluminium charge", "kg", (0, 10_000), (2, 5000), "alloy cost and heat"),
    Signal("c_charge_kg", "Carbon charge", "kg", (0, 20_000), (3, 10_000), "heat and sulphur pick-up"),
    Signal("fesi_charge_kg", "Ferrosilicon charge", "kg", (0, 10_000), (3, 5000), "alloy cost and lime demand"),
    Signal("o2_total_nm3", "Oxygen, total", "Nm³", (0, 60_000), (300, 30_000), "iron yield and lining wear"),
    Signal("o2_main_nm3", "Oxygen, main blow", "Nm³", (0, 60_000), (300, 30_000), "iron yield and lining wear"),
    Signal("n2_total_nm3", "Nitrogen, total", "Nm³", (0, 30_000), cost="nitrogen pick-up"),
    Signal("n2_main_nm3", "Nitrogen, main blow", "Nm³", (0, 30_000), cost="nitrogen pick-up"),
    Signal("ar_total_nm3", "Argon, total", "Nm³", (0, 10_000), cost="argon cost and bottom wear"),
    Signal("ar_main_nm3", "Argon, main blow", "Nm³", (0, 10_000), cost="argon cost and bottom wear"),
    Signal("slag_kg", "Slag", "kg", (100, 150_000), (500, 100_000), "iron yield and slag handling"),
    Signal("end_carbon_pct", "End carbon", "%", (0, 2), (0.008, 1.5)),
    Signal("oxygen_activity_ppm", "Oxygen activity", "ppm", (0, 3000)),
    Signal("reblow", "Reblow", "", (0, 10)),
    Signal("double_slag", "Double slag", "", (0, 1)),
)
PER_TONNE = {name: f"{name}_t" for name in CONVERTER_SIGNALS if name.endswith(("_kg", "_nm3"))}
"""The feature that each charged or blown amount becomes."""
DERIVED_CONTROLS = ("basicity", "lime_share")
"""Worked out from a heat's record, and limited like the signals that operators set."""
SLAG_BALANCE = tuple(f"{oxide}_{unit}" for oxide in ("cao", "mgo", "al2o3", "sio2") for unit in ("pct", "kg_t"))
"""Each oxide's share of the slag and its amount per tonne of steel, which a plant may limit too."""
LAB_SIGNALS = {"p_pct", "end_carbon_pct", "oxygen_activity_ppm", "end_temp_c"}
"""What a file of a converter's lab results may hold."""
