"""How a converter's signals hang together: what a heat is given, and what each control takes along."""

from dataclasses import dataclass

from plant.catalogue import Signal

LIME = "lime_kg"
FLUXES = (LIME, "limestone_kg", "dolomite_kg", "raw_dolomite_kg")
SILICON, HOT_METAL_P, AGE = "hot_metal_si_pct", "hot_metal_p_pct", "age"
RESULTS = ("slag_kg", "steel_t", "end_carbon_pct", "oxygen_activity_ppm", "reblow", "basicity", "lime_share")
"""Nobody sets these before the blow: they come of the hot metal and the controls."""
MAIN_BLOW = {"o2_main_nm3": "o2_total_nm3", "n2_main_nm3": "n2_total_nm3", "ar_main_nm3": "ar_total_nm3"}
"""Each is nearly a copy of its total."""
TIME_UNITS = ("s", "min", "h")
"""A long blow is a sign of double slag, a reblow or a difficult heat. It is not a setting."""


@dataclass(frozen=True)
class Link:
    """Controls that act in the same way."""

    controls: tuple[str, ...]
    followers: tuple[str, ...]
    """The signals that change when one of the controls does, and so are never held equal with it."""


_OXIDATION = ("slag_kg", "steel_t", "end_carbon_pct", "oxygen_activity_ppm", "reblow")
_OXYGEN = ("o2_total_nm3", "o2_main_nm3")
LINKS = (
    Link(FLUXES, ("basicity", "lime_share", "slag_kg")),
    Link(("basicity", "lime_share", "slag_kg"), (*FLUXES, "basicity", "lime_share", "slag_kg")),
    Link(("ore_kg", "dust_kg"), _OXIDATION),
    Link((*_OXYGEN, "reblow"), (*_OXYGEN, *_OXIDATION, "blow_time_s")),
    # A fuel comes with the oxygen that burns it. At equal oxygen it would only seem to starve the slag.
    Link(("al_charge_kg", "c_charge_kg", "fesi_charge_kg"), (*_OXYGEN, *_OXIDATION, "ore_kg")),
    Link(("fesi_charge_kg", SILICON), ("basicity", "slag_kg")),
    Link(("double_slag",), ("blow_time_s", "slag_kg")),
    Link(("ar_total_nm3", "ar_main_nm3"), ("ar_total_nm3", "ar_main_nm3")),
    Link(("n2_total_nm3", "n2_main_nm3"), ("n2_total_nm3", "n2_main_nm3")),
)


def moving_with(*controls: str) -> set[str]:
    """Returns the controls and all that follows from them."""
    return set(controls).union(*(link.followers for link in LINKS if set(controls) & set(link.controls)))


def is_given(signal: Signal) -> bool:
    """Returns whether a signal is a circumstance of the heat, as its hot metal is, and not the crew's doing."""
    return not signal.control and signal.name not in (*RESULTS, "double_slag")
