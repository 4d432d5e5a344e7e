"""A simulated blast furnace of about 2,500 m³, advanced hour by hour.

The pressure drop follows Ergun's equation through a burden whose voidage depends on fines and coke strength, plus a
cohesive zone that thickens when the hearth runs hot. Coal beyond what the raceway can burn leaves char, which
chokes the bed over the following hours and makes it restless. A tight furnace hangs, the operators cut the wind,
and the burden slips. Stock level is varied but has no effect.
"""

from dataclasses import dataclass
from datetime import datetime
from math import exp, nan, sqrt
from typing import Any

import numpy as np
import pandas as pd

from plant.errors import InputError
from plant.records import Readings
from simulator.chance import Chance

ATMOSPHERE_KPA = 101.3
USUAL_FLOW_NM3_MIN = 4500.0
USUAL_VOIDAGE = 0.40
USUAL_SQUARED_DROP_KPA2 = 132_000.0
"""Blast pressure squared less top pressure squared, both absolute, in usual running."""
BURNABLE_COAL_T_H = 39.0
"""What the raceway burns out at the usual oxygen and blast temperature."""
CUT_WIND_ABOVE_KPA = 188.0

INSTRUMENT_NOISE = {
    "blast_flow_nm3_min": 12.0,
    "blast_pressure_kpa": 0.5,
    "top_pressure_kpa": 0.4,
    "blast_temp_c": 2.5,
    "oxygen_enrichment_pct": 0.03,
    "coal_injection_t_h": 0.25,
    "charging_rate_per_h": 0.2,
    "flame_temp_c": 5.0,
    "top_temp_c": 6.0,
    "stave_temp_difference_c": 0.08,
    "stock_level_m": 0.03,
    "coke_rate_kg_t": 0.8,
}
FAULTY_INSTRUMENTS = ("top_temp_c", "stave_temp_difference_c", "blast_temp_c", "stock_level_m")


def simulate_furnace(start: datetime, end: datetime, seed: int = 0, step_min: int = 60) -> Readings:
    """Returns readings on the clock from `start` to `end`, inclusive. A later `end` only adds rows."""
    if step_min < 1 or 60 % step_min:
        raise InputError(f"The simulated furnace needs a step that divides an hour, not {step_min} minutes.")
    first, last = (pd.Timestamp(moment).tz_convert("UTC") for moment in (start, end))
    times = pd.date_range(first.ceil(f"{step_min}min"), last, freq=f"{step_min}min", name="time")
    hour_of_reading = ((times.ceil("h") - first.ceil("h")) // pd.Timedelta(hours=1)).to_numpy()
    furnace = _Furnace()
    plan = _plan(Chance(seed, int(hour_of_reading.max(initial=0)) + 1))
    truth = pd.DataFrame([furnace.advance(hour) for hour in plan.itertuples()])
    return _measure(truth.iloc[hour_of_reading].set_axis(times), Chance(seed, len(times)), 60 // step_min)


def _plan(chance: Chance) -> pd.DataFrame:
    """What the operators intend and what the raw materials bring, a row an hour."""
    return pd.DataFrame(
        {
            "flow": USUAL_FLOW_NM3_MIN + chance.set_point("wind", 55, 30) + chance.wander("orders", 60, 1500),
            "top_pressure": 215 + chance.set_point("top pressure", 4, 40),
            "blast_temp": 1180 + chance.set_point("blast temperature", 14, 24) + chance.wander("stoves", 8, 900),
            "oxygen": 4.0 + chance.set_point("oxygen", 0.4, 30),
            "coal": 38 + chance.set_point("coal", 2.8, 18),
            "coke_rate": 345 + chance.set_point("coke", 6, 60),
            "stock_level": 1.5 + chance.set_point("stock level", 0.15, 48),
            "fines": chance.wander("sinter fines", 1, 60),
            "coke_strength": chance.wander("coke strength", 1, 1200),
            "moisture": chance.wander("burden moisture", 1, 20),
            "settling": chance.normal("settling"),
            "hang_draw": chance.uniform("hanging"),
            "slip_draw": chance.uniform("slipping"),
            "channelling": chance.episodes("channelling", 500, 2, 6),
            "stopped": chance.episodes("stoppage", 1100, 5, 22),
        }
    )


def ergun_resistance(voidage: float) -> float:
    """Returns the inertial term of Ergun's equation, which rules at furnace gas speeds, against the usual bed's."""
    return ((1 - voidage) / voidage**3) / ((1 - USUAL_VOIDAGE) / USUAL_VOIDAGE**3)


@dataclass
class _Furnace:
    """What the furnace remembers from hour to hour. Heat, char and packing are departures from usual running."""

    wind_share: float = 1.0
    pressure_drop_kpa: float = 165.0
    heat: float = 0.0
    raceway_char: float = 0.0
    bed_char: float = 0.0
    packing: float = 0.0
    arch: float = 0.0
    """The extra resistance of a hanging burden; zero while it descends."""

    def advance(self, hour: Any) -> dict[str, float]:
        self._set_wind(hour.stopped)
        wind = self.wind_share
        flow = hour.flow * wind
        # Oxygen and coal come off before the wind does.
        injection = min(1.0, max(0.0, (wind - 0.5) / 0.4))
        oxygen, coal = hour.oxygen * injection, hour.coal * injection
        self._burn(hour, oxygen, coal)
        self._descend(hour)

        voidage = USUAL_VOIDAGE - 0.0022 * hour.fines + 0.0025 * hour.coke_strength - 0.002 * self.bed_char
        cohesive_zone = exp(0.045 * self.heat + 0.02 * self.bed_char)
        resistance = ergun_resistance(voidage - self.packing) * (0.45 + 0.55 * cohesive_zone) * (1 + self.arch)
        if hour.channelling:
            resistance *= 0.86
        bosh_gas = flow / USUAL_FLOW_NM3_MIN * (1 + 0.008 * (oxygen - 4) + 0.002 * (coal - 38))
        top_pressure = hour.top_pressure * wind**1.5
        # Gas is compressible, so Ergun's equation gives the difference of the squared absolute pressures.
        top_absolute = top_pressure + ATMOSPHERE_KPA
        squared_drop = USUAL_SQUARED_DROP_KPA2 * resistance * bosh_gas**1.8
        self.pressure_drop_kpa = sqrt(top_absolute**2 + squared_drop) - top_absolute

        blast_temp = hour.blast_temp - 250 * (1 - wind)
        flame_temp = 1500 + 0.76 * blast_temp + 45 * oxygen - 9.5 * coal - 6 * hour.moisture
        top_temp = 150 - 9 * (oxygen - 4) + 7 * self.heat - 8 * hour.moisture + 90 * hour.channelling
        return {
            "blast_flow_nm3_min": flow,
            "blast_pressure_kpa": top_pressure + self.pressure_drop_kpa,
            "top_pressure_kpa": top_pressure,
            "blast_temp_c": blast_temp,
            "oxygen_enrichment_pct": oxygen,
            "coal_injection_t_h": coal,
            "charging_rate_per_h": 7.2 * bosh_gas * (0.45 if self.arch else 1 - 0.02 * self.heat),
            "flame_temp_c": flame_temp if wind else nan,
            "top_temp_c": top_temp,
            "stave_temp_difference_c": 4 + 0.3 * self.heat - 0.15 * self.bed_char + 1.8 * hour.channelling,
            "stock_level_m": hour.stock_level,
            "coke_rate_kg_t": hour.coke_rate,
        }

    def _set_wind(self, stopped: bool) -> None:
        """The operators act on what they saw in the last hour, and bring the wind back in steps."""
        if stopped:
            self.wind_share = 0.0
        elif self.arch:
            self.wind_share = max(0.6, self.wind_share - 0.14)
        elif self.pressure_drop_kpa > CUT_WIND_ABOVE_KPA:
            self.wind_share -= 0.04
        else:
            self.wind_share = min(1.0, self.wind_share + max(0.03, 0.4 * (1 - self.wind_share)))

    def _burn(self, hour: Any, oxygen: float, coal: float) -> None:
        burnable = BURNABLE_COAL_T_H + 1.5 * (oxygen - 4) + 0.02 * (hour.blast_temp - 1180)
        self.raceway_char += (max(0.0, coal - burnable) / 2 - self.raceway_char) / 2
        self.bed_char += (self.raceway_char - self.bed_char) / 3
        fuel = (hour.coke_rate - 345) / 10 + (hour.coal - 38) / 8 + (hour.blast_temp - 1180) / 30
        chill = 2.5 * (1 - self.wind_share) + 0.4 * hour.moisture
        self.heat += (fuel - chill - self.heat) / 7

    def _descend(self, hour: Any) -> None:
        self.packing = 0.6 * self.packing + 0.0014 * (1 + 0.7 * self.bed_char) * hour.settling
        if self.arch:
            # Less wind holds up less burden, so a cut brings the slip on. The slip leaves the bed loose.
            if hour.slip_draw < 0.15 + 2 * (1 - self.wind_share):
                self.arch, self.packing = 0.0, -0.004
            else:
                self.arch += 0.06
        elif self.wind_share > 0.9:
            hazard = 0.0012 * exp((self.pressure_drop_kpa - 168) / 9 + 0.4 * self.bed_char)
            if hour.hang_draw < min(hazard, 0.08):
                self.arch = 0.16


def _measure(truth: pd.DataFrame, chance: Chance, readings_per_h: int) -> Readings:
    """Adds the instruments' noise and their faults: frozen, blank and spiking."""
    readings = truth.copy()
    for name, noise in INSTRUMENT_NOISE.items():
        noisy = (truth[name] + chance.normal(f"{name} noise", noise)).clip(lower=0)
        readings[name] = noisy.mask(truth[name] == 0, 0.0)
    drop = (readings["blast_pressure_kpa"] - readings["top_pressure_kpa"]).clip(lower=0)
    readings["pressure_drop_kpa"] = drop
    readings.insert(0, "permeability", (readings["blast_flow_nm3_min"] / drop.where(drop > 0)).fillna(0))
    for name in FAULTY_INSTRUMENTS:
        frozen = chance.episodes(f"{name} freezes", 2500 * readings_per_h, 8 * readings_per_h, 40 * readings_per_h)
        blank = chance.episodes(f"{name} drops out", 1500 * readings_per_h, readings_per_h, 12 * readings_per_h)
        readings[name] = readings[name].mask(frozen).ffill().mask(blank)
    readings["top_temp_c"] *= np.where(chance.happens("spikes", 0.001), 4, 1)
    return readings.round(3)
