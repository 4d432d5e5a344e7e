"""Simulated shops in which the true outcome of any charge is known.

Two come from tuyere's simulator. The others come from a second generator here, with other physics, grades and habits,
so that the advice is not judged only on the plant that the demo shows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import ndtr

from models.common.contracts import Floats
from simulator import converter
from simulator.chance import Chance

START = datetime(2024, 1, 1, tzinfo=UTC)
HEATS, HEATS_A_DAY = 4000, 10


@dataclass(frozen=True)
class KnownShop:
    heats: pd.DataFrame
    limits_ppm: dict[str, float]
    true_p_ppm: Callable[[pd.DataFrame], Floats]
    """The median P of the heats in the index, had they been charged with these amounts."""
    scatter: Callable[[Floats], Floats]
    """The standard deviation of log P about a median."""
    foreseen_p_ppm: Callable[[pd.DataFrame, float], Floats] | None = None
    """Where `true_p_ppm` holds the luck of each blow: P with so many standard deviations of luck in its place."""

    def chance(self, charges: pd.DataFrame) -> Floats:
        """Returns the true chance of a miss."""
        return self._chance(charges, self.true_p_ppm(charges))

    def foreseen_chance(self, charges: pd.DataFrame) -> Floats:
        """Returns the chance for someone who knows the physics, the drift and the plan, but not the blow's luck."""
        if self.foreseen_p_ppm is None:
            return self.chance(charges)
        lucks, weights = np.polynomial.hermite_e.hermegauss(4)
        return np.average([self._chance(charges, self.foreseen_p_ppm(charges, luck)) for luck in lucks], 0, weights)

    def _chance(self, charges: pd.DataFrame, p_ppm: Floats) -> Floats:
        limit_ppm = self.heats["grade"].map(self.limits_ppm)[charges.index]
        return np.asarray(ndtr(np.log(p_ppm / limit_ppm.to_numpy(float)) / self.scatter(p_ppm)))


def simulator_shop(seed: int, shop: converter.Shop) -> KnownShop:
    """Returns tuyere's simulated converter, with the demo's limits."""
    truth = converter.SimulatedConverter(START, START + timedelta(HEATS / HEATS_A_DAY), seed, HEATS_A_DAY, shop)
    limits_ppm = {"S235JR": 330.0, "S355J2": 320.0, "L450M": 160.0, "L485M": 140.0, "X7Ni9": 40.0}
    return KnownShop(
        truth.records(),
        limits_ppm,
        truth.true_p_ppm,
        lambda p_ppm: np.hypot(converter.SAMPLING_SCATTER, 10_000 * converter.SPECTROMETER_PCT / p_ppm),
        truth.true_p_ppm,
    )


GRADES = pd.DataFrame(
    [
        ("B500", 0.30, 0.115, 3.0, 1500, 50, 1670, 1.75),
        ("DC04", 0.27, 0.100, 3.6, 900, 120, 1660, 1.45),
        ("DP780", 0.18, 0.100, 3.6, 900, 120, 1660, 1.30),
        ("API X80", 0.17, 0.080, 4.2, 700, 260, 1640, 1.35),
        ("9NI", 0.08, 0.055, 5.2, 1100, 420, 1620, 1.40),
    ],
    columns=["grade", "share", "hot_metal_p_pct", "basicity", "limestone_kg", "argon_nm3", "end_temp_c", "headroom"],
)
"""`headroom` is the grade's limit over its median P."""


@dataclass(frozen=True)
class Habits:
    """A 130 t shop. Scatters are standard deviations of a logarithm."""

    lime_scatter: float = 0.17
    lime_drift: float = 0.05
    feedback: Literal["none", "recent P", "last miss", "sight of the lime"] = "none"
    saturation: float = 3.5
    """The basicity at which returns have largely diminished."""
    limestone_penalty: float = 0.0
    argon_power: float = 0.12
    argon_scatter: float = 0.35
    noise: float = 0.10


def second_shop(seed: int, habits: Habits) -> KnownShop:
    """Returns a shop in which P follows from a partition ratio that saturates in basicity."""
    chance = Chance(seed, HEATS)
    aims = GRADES.iloc[np.searchsorted(GRADES["share"].cumsum().iloc[:-1], chance.uniform("grade"))].reset_index()
    heats = pd.DataFrame(
        {
            "hot_metal_t": 115 + chance.normal("hot metal", 5),
            "scrap_t": 26 + chance.normal("scrap", 3),
            "hot_metal_si_pct": 0.55 * chance.factor("Si", 0.28),
            "hot_metal_p_pct": aims["hot_metal_p_pct"] * chance.factor("P", 0.15),
            "limestone_kg": (aims["limestone_kg"] + chance.normal("limestone", 900)).clip(lower=0),
            "dolomite_kg": 2200 * chance.factor("dolomite", 0.25),
            "ore_kg": (900 + chance.normal("ore", 800)).clip(0),
            "ar_total_nm3": aims["argon_nm3"] * chance.factor("argon", habits.argon_scatter),
            "age": np.arange(HEATS) % 2700 + 1.0,
        }
    )
    heats["o2_total_nm3"] = 56 * heats["hot_metal_t"] * chance.factor("oxygen", 0.05)
    silica_kg = 21.4 * heats["hot_metal_t"] * heats["hot_metal_si_pct"] + 250
    quality = np.exp(chance.set_point("delivery", habits.lime_drift, 120) + chance.wander("store", 0.03, 400))
    carried_over = chance.wander("carried over", 0.04, 15)
    temp_error_c = chance.normal("end temperature", 10)
    noise = 0.009 * temp_error_c + chance.normal("noise", habits.noise)

    def outcome(charges: pd.DataFrame) -> pd.DataFrame:
        rows = charges.index.to_numpy()
        heat = {name: (charges[name] if name in charges else heats[name][rows]).to_numpy() for name in heats.columns}
        silica, steel_t = silica_kg.to_numpy()[rows], 0.92 * (heat["hot_metal_t"] + heat["scrap_t"])
        cao_kg = 0.9 * quality[rows] * heat["lime_kg"] + 0.52 * heat["limestone_kg"] + 0.6 * heat["dolomite_kg"]
        oxygen = heat["o2_total_nm3"] / heat["hot_metal_t"] / 56
        slag_kg = 1.25 * (cao_kg + silica) + 2500 * oxygen
        temp_c = aims["end_temp_c"].to_numpy()[rows] - 0.003 * (heat["limestone_kg"] + heat["ore_kg"] - 1900)
        log_partition = 2.3 + 3.4 * np.tanh(cao_kg / silica / habits.saturation) - 0.011 * (temp_c - 1650)
        log_partition += 1.5 * np.log(oxygen) + habits.argon_power * np.log((heat["ar_total_nm3"] + 20) / 140)
        log_partition -= (
            habits.limestone_penalty * np.maximum(heat["limestone_kg"] / steel_t - 8, 0) + heat["age"] / 2e4
        )
        charged_ppm = 1e4 * heat["hot_metal_t"] * heat["hot_metal_p_pct"] / steel_t
        p_ppm = charged_ppm / (1 + np.exp(log_partition) * slag_kg / 1000 / steel_t) * np.exp(carried_over[rows])
        return pd.DataFrame({"p_ppm": p_ppm, "slag_kg": slag_kg, "end_temp_c": temp_c, "steel_t": steel_t})

    other_cao_kg = 0.52 * heats["limestone_kg"] + 0.6 * heats["dolomite_kg"]
    by_model = ((aims["basicity"] * silica_kg - other_cao_kg) / 0.9).clip(lower=800)
    heats["lime_kg"] = by_model = by_model * chance.factor("lime", habits.lime_scatter)
    median_ppm = outcome(heats)["p_ppm"].groupby(aims["grade"]).transform("median")
    limit_ppm = (median_ppm * aims["headroom"] * (1 + habits.noise)).round()
    for _ in range(8):
        p_ppm = outcome(heats)["p_ppm"] * np.exp(noise)
        more = {
            "none": 0 * p_ppm,
            "recent P": 0.6 * np.log(p_ppm / median_ppm).ewm(halflife=12).mean().shift(fill_value=0),
            "last miss": 0.12 * (p_ppm > 0.9 * limit_ppm).rolling(4, min_periods=1).max().shift(fill_value=0),
            "sight of the lime": -0.8 * np.log(pd.Series(quality)).ewm(halflife=3).mean(),
        }[habits.feedback]
        heats["lime_kg"] = np.sqrt(heats["lime_kg"] * by_model * np.exp(more))

    tapped = outcome(heats)
    tapped_at = pd.Series(pd.date_range(START, periods=HEATS, freq=timedelta(1 / HEATS_A_DAY), unit="us"))
    records = heats.assign(
        heat_id=[f"K{number:05}" for number in range(HEATS)],
        tapped_at=tapped_at,
        grade=aims["grade"],
        lab_at=tapped_at + timedelta(minutes=30),
        p_pct=(tapped["p_ppm"] * np.exp(noise)).round() / 1e4,
        lime_kg=heats["lime_kg"] * np.where(chance.happens("typo", 0.003) & (heats.index < 0.7 * HEATS), 10, 1),
        end_temp_c=tapped["end_temp_c"] + temp_error_c,
        slag_kg=tapped["slag_kg"] * chance.factor("slag", 0.06),
        steel_t=tapped["steel_t"] + chance.normal("steel", 1),
    )
    limits = dict(zip(aims["grade"], limit_ppm, strict=True))
    scatter = np.hypot(0.09, habits.noise)
    return KnownShop(records, limits, lambda charges: outcome(charges)["p_ppm"].to_numpy(), lambda p: 0 * p + scatter)


def _second(**habits: object) -> Callable[[int], KnownShop]:
    return lambda seed: second_shop(seed, Habits(**habits))  # type: ignore[arg-type]


SHOPS: dict[str, Callable[[int], KnownShop]] = {
    "simulator": lambda seed: simulator_shop(seed, converter.USUAL_SHOP),
    "simulator, charge model": lambda seed: simulator_shop(seed, converter.CHARGE_MODEL_SHOP),
    "free hand": _second(),
    "early saturation, limestone penalty": _second(saturation=2.2, limestone_penalty=0.03, argon_power=0),
    "charge model, lime after high P": _second(lime_scatter=0.04, lime_drift=0.1, feedback="recent P"),
    "charge model, lime after a miss": _second(lime_scatter=0.06, feedback="last miss", noise=0.18, argon_scatter=0),
    "charge model, poor lime seen": _second(lime_scatter=0.05, lime_drift=0.1, feedback="sight of the lime"),
}
