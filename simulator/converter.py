"""A simulated 200 t converter with three routes.

Each heat is charged as a melter would, with scatter, and then follows from the balances in `simulator.blow`.
Nitrogen and sulphur have no effect.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pandas as pd

from plant.catalogue import PPM_PER_PCT
from simulator.blow import O2_IN_FEO_NM3_KG, O2_IN_ORE_NM3_KG, cao_besides_lime_kg, cool_and_blow, silica_kg, turndown
from simulator.chance import Chance, Floats

LIME_CAO = 0.92
SAMPLING_SCATTER = 0.09
SPECTROMETER_PCT = 0.0002
FEEDBACK_HALF_LIFE = 8
"""Crews remember the P of about this many heats."""
FEEDBACK_ROUNDS = 8
HARDEST_GRADE = "X7Ni9"
CAMPAIGN_DAYS = 300
FIRST_RELINE_DAY = 170
DECIMALS = {"pct": 4, "t": 1}
"""By unit suffix. Other signals are recorded as whole numbers."""
BLANK_CELLS = ("hot_metal_c_pct", "hot_metal_temp_c", "n2_total_nm3", "slag_kg")

ROUTES = pd.DataFrame(
    [
        ("S235JR", 0.22, 0.085, 46, 1668, 2.9, 13, 90, 960, 0, 0.0150),
        ("S355J2", 0.18, 0.085, 46, 1668, 2.9, 13, 90, 960, 0, 0.0150),
        ("L450M", 0.24, 0.072, 37, 1648, 3.5, 7, 240, 1200, 0, 0.0072),
        ("L485M", 0.21, 0.072, 37, 1648, 3.5, 7, 240, 1200, 0, 0.0072),
        ("X7Ni9", 0.15, 0.048, 24, 1625, 4.6, 6, 620, 2700, 1, 0.0022),
    ],
    columns=[
        *("grade", "share", "hot_metal_p_pct", "scrap_t", "end_temp_c", "basicity"),
        *("limestone_kg_t", "argon_nm3", "blow_time_s", "double_slag", "usual_p_pct"),
    ],
)
"""Each grade's share of the orders, and the aims of its route."""


@dataclass(frozen=True)
class Change:
    """A trial: one flux or stirring gas is multiplied by `factor`. The melter then cools and blows to suit."""

    signal: str
    factor: float
    start: datetime
    end: datetime
    grades: tuple[str, ...] = ()
    """None named means all."""
    every: int = 1
    """2 changes only the heats with an odd heat number."""


@dataclass(frozen=True)
class Shop:
    """How the shop is run. Scatters and drifts are standard deviations of a logarithm."""

    lime_scatter: float = 0.13
    lime_quality_drift: float = 0.04
    feedback: float = 0.0
    """Crews add this many percent of CaO for each percent by which the latest heats' P lay above the usual."""
    crews: Mapping[str, float] = field(default_factory=dict)
    """Each crew's true factor on P. The first crew also makes most heats of the hardest grade."""
    changes: tuple[Change, ...] = ()
    relined_at: datetime | None = None
    """A reline ahead of the usual one."""


USUAL_SHOP = Shop()
CHARGE_MODEL_SHOP = Shop(lime_scatter=0.04, lime_quality_drift=0.08, feedback=0.3)
"""Lime follows a charge model closely, and crews add to it while poor lime, which nobody records, raises P."""
CREWS = {"A": 1.0, "B": 1.0, "C": 1.08, "D": 1.0}


class SimulatedConverter:
    """The heats tapped from `start` to `end`, and the truth behind them, which no plant knows."""

    def __init__(
        self, start: datetime, end: datetime, seed: int = 0, heats_per_day: int = 12, shop: Shop = USUAL_SHOP
    ) -> None:
        first, self._last = (pd.Timestamp(moment).tz_convert("UTC") for moment in (start, end))
        count = max(0, int((self._last - first) / pd.Timedelta(days=1) * heats_per_day)) + 1
        self._chance = chance = Chance(seed, count)
        number = np.arange(count)
        day = (number + 0.2 + 0.6 * chance.uniform("tap time")) / heats_per_day
        tapped_at = pd.Series(first + pd.to_timedelta((day * 86_400).round(), unit="s")).dt.floor("s").dt.as_unit("us")
        # Orders come in short sequences of one grade.
        order = chance.uniform("grade")[number - number % 3]
        aims = ROUTES.iloc[np.searchsorted(ROUTES["share"].cumsum().iloc[:-1], order)].reset_index(drop=True)
        ids = [f"S{100_001 + heat}" for heat in number]
        self._keys = pd.DataFrame({"heat_id": ids, "tapped_at": tapped_at, "grade": aims["grade"]})

        heats = _charge(aims, chance, heats_per_day)
        campaign = CAMPAIGN_DAYS * heats_per_day
        relined = np.full(count, FIRST_RELINE_DAY * heats_per_day)
        if shop.relined_at:
            early = (tapped_at < shop.relined_at).sum()
            relined[early:] = early
        heats["age"] = (number - relined) % campaign + 1.0
        self._unrecorded = aims.assign(
            lime_quality=LIME_CAO * np.exp(chance.wander("lime quality", shop.lime_quality_drift, 25 * heats_per_day)),
            p_factor=np.exp(chance.wander("slag carried over", 0.06, heats_per_day)),
            wear=heats["age"] / campaign,
            more_steel_t=chance.normal("steel scale", 1),
        )
        if shop.crews:
            takes_over = (aims["grade"] == HARDEST_GRADE) & chance.happens("first crew", 0.6)
            on_shift = np.where(takes_over, 0, (3 * day).astype(int) % len(shop.crews))
            self._keys["crew"] = np.array(list(shop.crews))[on_shift]
            self._unrecorded["p_factor"] *= self._keys["crew"].map(shop.crews)

        # Each heat depends on the P of earlier ones only, so repeating the whole run settles the feedback.
        more_cao = np.zeros(count)
        for _ in range(FEEDBACK_ROUNDS if shop.feedback else 1):
            wanted = aims["basicity"] * chance.factor("basicity", shop.lime_scatter) * np.exp(more_cao)
            lime_kg = (wanted * silica_kg(heats) - cao_besides_lime_kg(heats)) / LIME_CAO
            self._signals = self._changed(heats.assign(lime_kg=lime_kg.clip(lower=1000)), shop.changes)
            self._p_pct = self._make() * chance.factor("sampling", SAMPLING_SCATTER)
            excess = np.log(self._p_pct / aims["usual_p_pct"]).ewm(halflife=FEEDBACK_HALF_LIFE).mean()
            more_cao = (more_cao + shop.feedback * excess.shift(fill_value=0).to_numpy()) / 2

    def records(self) -> pd.DataFrame:
        """Returns what the plant wrote down, as `Batch.rows`. A later `end` only adds heats and lab results."""
        chance, tapped_at = self._chance, self._keys["tapped_at"]
        heats = self._signals.round({name: DECIMALS.get(name.rpartition("_")[2], 0) for name in self._signals.columns})
        for name in BLANK_CELLS:
            heats[name] = heats[name].mask(chance.happens(f"{name} blank", 0.008))
        delay_min = 22 * chance.factor("lab delay", 0.3) * np.where(chance.happens("lab backlog", 0.04), 15, 1)
        lab_at = tapped_at + pd.to_timedelta(delay_min.round(), unit="min")
        reported = (lab_at <= self._last) & ~chance.happens("sample lost", 0.01)
        p_pct = (self._p_pct + chance.normal("spectrometer", SPECTROMETER_PCT)).clip(lower=0.0005).round(4)
        keys = self._keys.assign(lab_at=lab_at.where(reported), p_pct=p_pct.where(reported))
        return pd.concat([keys, heats], axis=1)[tapped_at <= self._last]

    def true_p_ppm(self, charges: pd.DataFrame, blow_luck: float | None = None) -> Floats:
        """Returns the P that heats would have had with other amounts, before the errors of sampling and analysis.

        `charges` has the index of `records`, which may repeat, and a column for each amount that differs. All else,
        ore and oxygen included, stays as it was, while slag and end temperature follow. With `blow_luck`, the
        FeO is not as it came out, but so many standard deviations above what could be foreseen from the plan.
        """
        made = self._signals.loc[charges.index].reset_index(drop=True)
        heats = made.assign(**{name: charges[name].to_numpy(float) for name in charges.columns})
        unrecorded = self._unrecorded.loc[charges.index].reset_index(drop=True)
        more = heats - made
        unrecorded["feo_kg"] += (more["o2_total_nm3"] + O2_IN_ORE_NM3_KG * more["ore_kg"]) / O2_IN_FEO_NM3_KG
        if blow_luck is not None:
            unrecorded["feo_kg"] += blow_luck * unrecorded["feo_doubt_kg"] - unrecorded["feo_surprise_kg"]
        unrecorded["feo_kg"] = unrecorded["feo_kg"].clip(lower=500)
        return np.asarray(PPM_PER_PCT * turndown(heats, unrecorded)["p_pct"])

    def _changed(self, heats: pd.DataFrame, changes: tuple[Change, ...]) -> pd.DataFrame:
        for change in changes:
            chosen = self._keys["tapped_at"].between(change.start, change.end, inclusive="left")
            chosen &= self._keys["grade"].isin(change.grades or ROUTES["grade"]) & (heats.index % change.every == 0)
            names = list({change.signal, change.signal.replace("_total_", "_main_")})
            heats.loc[chosen, names] *= change.factor
        return heats

    def _make(self) -> pd.Series[float]:
        """Adds what the blow takes and gives to the signals, and returns the steel's true P in percent."""
        heats, chance = self._signals, self._chance
        cool_and_blow(heats, self._unrecorded, chance)
        tapped = turndown(heats, self._unrecorded)
        heats["end_temp_c"] = tapped["end_temp_c"]
        heats["slag_kg"] = tapped["slag_kg"] * chance.factor("slag scale", 0.05)
        heats["steel_t"] = tapped["steel_t"]
        return tapped["p_pct"]


def simulate_converter(
    start: datetime, end: datetime, seed: int = 0, heats_per_day: int = 12, shop: Shop = USUAL_SHOP
) -> pd.DataFrame:
    """Returns the heats tapped from `start` to `end`, as `Batch.rows`."""
    return SimulatedConverter(start, end, seed, heats_per_day, shop).records()


def _charge(aims: pd.DataFrame, chance: Chance, heats_per_day: int) -> pd.DataFrame:
    """The metal that arrives and the gases and fluxes, lime apart, that the melter chooses for it."""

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

    heats["ar_total_nm3"] = aims["argon_nm3"] * chance.factor("argon", 0.33)
    heats["ar_main_nm3"] = heats["ar_total_nm3"] * (0.3 + 0.2 * chance.uniform("argon split"))
    heats["n2_total_nm3"] = 1400 * chance.factor("nitrogen", 0.3)
    heats["n2_main_nm3"] = 80 * chance.factor("main nitrogen", 0.5)
    return heats
