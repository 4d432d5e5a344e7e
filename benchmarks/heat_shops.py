"""Simulated shops whose true P is known, so that an error can be set beside the noise floor.

All take their charges from tuyere's simulator. Each then makes P by another law, with another drift and other noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from models.common.contracts import Floats
from plant.records import Heats
from simulator.blow import cao_besides_lime_kg, silica_kg
from simulator.chance import Chance
from simulator.converter import HARDEST_GRADE, SimulatedConverter

START = datetime(2024, 1, 1, tzinfo=UTC)
DAYS, HEATS_A_DAY = 540, 10
CUT = START + timedelta(days=400)
RARE_SHARE_KEPT = 0.55
"""Of the ULP route's heats, which leaves it under a tenth of the shop's."""


@dataclass(frozen=True)
class Shop:
    heats: Heats
    true_ppm: Floats
    """Each heat's P before the errors of sampling and analysis. It holds the drift, which no plant can know."""
    steady_ppm: Floats
    """The same without the drift. NaN for the simulator, which does not tell it."""


def simulated_shop(law: str, seed: int) -> Shop:
    """Returns the shop that follows one of LAWS, or else the simulator's own."""
    converter = SimulatedConverter(START, START + timedelta(DAYS), seed, HEATS_A_DAY)
    records = converter.records()
    chance = Chance(seed, len(records))
    true_ppm, p_ppm = converter.true_p_ppm(records[[]], blow_luck=0), 1e4 * records["p_pct"].to_numpy()
    steady_ppm = np.full(len(records), np.nan)
    if law in LAWS:
        (true_ppm, p_ppm), (steady_ppm, _) = (LAWS[law](_Blows.of(records), chance, drifts) for drifts in (True, False))
    made = (records["grade"] != HARDEST_GRADE) | chance.happens("rare route made", RARE_SHARE_KEPT)
    records = records.assign(
        p_ppm=np.maximum(p_ppm.round(), 1),
        lime_kg=records["lime_kg"] * np.where(chance.happens("lime mistyped", 0.002), 10, 1),
    )[made].reset_index(drop=True)
    labs = records[["heat_id", "lab_at", "p_ppm"]].rename(columns={"lab_at": "known_at"}).dropna()
    inputs = records.drop(columns=["lab_at", "p_pct", "p_ppm"])
    return Shop(Heats(inputs, labs.sort_values("known_at", ignore_index=True)), true_ppm[made], steady_ppm[made])


@dataclass(frozen=True)
class _Blows:
    """What the laws draw on. Oxygen, argon and slag are ratios to a usual heat's."""

    charged_ppm: Floats
    basicity: Floats
    above_1650_c: Floats
    oxygen: Floats
    argon: Floats
    slag: Floats
    limestone_kg_t: Floats
    wear: Floats
    ultra_low: Floats

    @classmethod
    def of(cls, heats: pd.DataFrame) -> _Blows:
        cao_kg, steel_t = 0.9 * heats["lime_kg"] + cao_besides_lime_kg(heats), heats["steel_t"]
        columns = (
            1e4 * heats["hot_metal_p_pct"] * heats["hot_metal_t"] / steel_t,
            cao_kg / silica_kg(heats),
            heats["end_temp_c"] - 1650,
            heats["o2_total_nm3"] / steel_t / 48,
            heats["ar_total_nm3"] / 240,
            (cao_kg + silica_kg(heats) + 7000) / steel_t / 92,
            heats["limestone_kg"] / steel_t,
            heats["age"] / 3000,
            heats["grade"] == HARDEST_GRADE,
        )
        return cls(*(column.to_numpy(float) for column in columns))


def _equilibrium(blows: _Blows, chance: Chance, drifts: bool) -> tuple[Floats, Floats]:
    """A mass balance with a partition ratio, slow drift, and noise in proportion to P."""
    log_partition = 3.2 * np.tanh(blows.basicity / 3) - 0.012 * blows.above_1650_c + 1.5 * np.log(blows.oxygen)
    log_partition += 0.12 * np.log(blows.argon) - 0.2 * blows.wear + drifts * chance.wander("drift", 0.07, 600)
    true_ppm = 8 + blows.charged_ppm / (1 + 0.8 * np.exp(log_partition) * blows.slag)
    return true_ppm, true_ppm * chance.factor("noise", 0.11)


def _kinetic(blows: _Blows, chance: Chance, drifts: bool) -> tuple[Floats, Floats]:
    """First-order removal, in which all effects interact. Lime changes by delivery, and the noise has long tails."""
    lime = blows.basicity * np.exp(drifts * chance.set_point("delivery", 0.06, 250))
    rate = 3.3 * lime / (lime + 1.4) * blows.argon**0.06 * blows.oxygen**0.6 * np.exp(-0.004 * blows.above_1650_c)
    true_ppm = blows.charged_ppm * np.exp(-rate)
    return true_ppm, true_ppm * np.exp(chance.normal("noise", 0.08) * chance.factor("sampler", 0.4))


def _thresholds(blows: _Blows, chance: Chance, drifts: bool) -> tuple[Floats, Floats]:
    """Kinks, an optimum and a penalty in one route, a seasonal drift, and a spectrometer that matters at low P."""
    hot, lean = np.maximum(blows.above_1650_c, 0), np.maximum(3.4 - blows.basicity, 0)
    log_p = 0.7 * np.log(blows.charged_ppm / 650) + 0.005 * blows.above_1650_c + 0.004 * hot * lean + 0.2 * lean
    log_p += 12 * (blows.oxygen - 1.04) ** 2 - 0.1 * np.tanh(blows.argon - 1) + 0.1 * blows.wear**2
    log_p += blows.ultra_low * (0.04 * np.maximum(blows.limestone_kg_t - 8, 0) - 0.5)
    drift = 0.06 * np.sin(np.arange(len(log_p)) / 300) + chance.wander("drift", 0.02, 50)
    true_ppm = 70 * np.exp(log_p + drifts * drift)
    return true_ppm, true_ppm * chance.factor("noise", 0.09) + chance.normal("spectrometer", 4)


LAWS: dict[str, Callable[[_Blows, Chance, bool], tuple[Floats, Floats]]] = {
    "equilibrium": _equilibrium,
    "kinetic": _kinetic,
    "thresholds": _thresholds,
}
"""Each returns the true P and the lab's result."""
