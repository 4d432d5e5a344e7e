"""The few ranges of a converter's controls that would avoid the most misses, for each regime."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from math import expm1, nan

import numpy as np
import pandas as pd
from scipy.special import ndtr

from models.advice.charges.controls import control_prices
from models.advice.effects import without_wild
from models.advice.metallurgy import AGE, FLUXES, HOT_METAL_P, LIME, MAIN_BLOW, RESULTS, TIME_UNITS, moving_with
from models.advice.observations import heat_signals
from models.advice.windows.engine import MOST_WINDOWS, Candidate, find_windows
from models.advice.windows.facts import GradeReach, RegimeRecord, Result, Window, WindowEvidence
from models.advice.windows.limits import at_equal_basicity, heat_room
from models.advice.windows.ranges import Control, Part, practice
from models.advice.windows.reach import grade_reach
from models.advice.windows.study import Study, settled
from models.common.contracts import Findings, Floats
from models.phosphorus.features import Columns, columns_of, tapped_steel_t
from models.phosphorus.history import History
from plant.catalogue import PER_TONNE
from plant.config import Converter
from plant.records import Heats

FALSE_WINDOW_RATE = 0.03
MOST_GRADES = 12
WORTH_A_WINDOW = 0.5
"""Avoidable misses in 100 heats. Below this, lower P buys too little. A window in force stays down to half of it."""
SMALLEST_PART = 0.1
"""A class of hot metal gets no window if it has less than this share of a flux's worth."""
SAMPLING_SCATTER = 0.07
"""Of log P. A heat this near its limit could have gone either way, so it counts as part of a miss."""
TWINS = 0.5
"""Two windows say the same if being inside them correlates this much."""


def converter_windows(heats: Heats, unit: Converter, regimes: pd.Series[str], previous: Findings) -> Findings:
    """Returns the windows, with effects in ppm, and the findings beside them. Those in force are `previous`.

    `regimes` is aligned with `heats.inputs`. Only whole periods count, so most nights bring no new evidence.
    """
    history = History(heats, unit)
    grade, p_ppm = history.inputs["grade"], history.targets()
    limit_ppm = grade.map({name: unit.turndown_limit_ppm(name) for name in grade.unique()}).astype(float)
    keys = history.inputs[["tapped_at", "grade"]].assign(p_ppm=p_ppm, limit_ppm=limit_ppm)
    usable = np.isfinite(p_ppm) & settled(history.tapped_at)
    keys, signals = keys[usable], heat_signals(history.inputs, unit)[usable]
    changed_at = history.tapped_at[start] if len(history) and (start := history.campaign_start[-1]) else None
    # A refit moves a few heats on the border between two regimes, which is no new evidence.
    digest = sha256(f"{unit.model_dump_json()} {list(signals)} {sorted(set(regimes))} {changed_at}".encode())
    digest.update(pd.util.hash_pandas_object(pd.concat([keys, signals], axis=1), index=False).to_numpy().tobytes())
    evidence = WindowEvidence.table([WindowEvidence(digest.hexdigest())])
    if WindowEvidence in previous and previous[WindowEvidence]["digest"].tolist() == evidence["digest"].tolist():
        return previous
    groups = keys.groupby(regimes.to_numpy()[usable])
    studied = [_Regime.of(str(name), rows, signals.loc[rows.index], unit) for name, rows in groups]
    search = find_windows([regime.study for regime in studied], previous, FALSE_WINDOW_RATE)

    results: dict[tuple[str, str], Result] = {}
    chosen, records = [], []
    for regime in studied:
        decided, own = regime.choose([each for each in search.found if each.study is regime.study], unit)
        results |= {(regime.study.regime, name): result for name, result in decided.items()}
        chosen.append([(regime, *each) for each in own])
        records.append(regime.record(own))
    chosen.sort(key=lambda own: -sum(regime.worth(found, part) for regime, found, part in own))
    windows, bins = [], []
    for priority, (regime, found, part) in enumerate((each for own in chosen for each in own), 1):
        windows.append(regime.window(found, part, changed_at))
        bins += found.bins(part, priority, regime.in_ppm)
    lowest = sorted(studied, key=lambda regime: regime.heats["p_ppm"].median())[:1]
    return search.findings(unit, results, windows, bins) | {
        WindowEvidence: evidence,
        RegimeRecord: RegimeRecord.table(records),
        GradeReach: GradeReach.table([cell for regime in lowest for cell in grade_reach(regime.study, regime.heats)]),
    }


@dataclass(frozen=True)
class _Regime:
    study: Study
    heats: pd.DataFrame
    """`tapped_at`, `grade`, `p_ppm` and `limit_ppm`."""

    @classmethod
    def of(cls, name: str, heats: pd.DataFrame, signals: pd.DataFrame, unit: Converter) -> _Regime:
        signals = without_wild(signals).dropna(axis=1, how="all")
        recorded = columns_of(signals, list(unit.measured))
        signals = signals.drop(columns=[main for main, total in MAIN_BLOW.items() if {main, total} <= set(signals)])
        controls = [
            _control(each, recorded, heats["grade"].to_list(), unit)
            for each, signal in unit.measured.items()
            if signal.control and each in signals and signal.unit not in TIME_UNITS
            # Slag and basicity would only repeat the window of a flux.
            if not (each in RESULTS and LIME in signals)
        ]
        grades = {
            f"grade {each}": heats["grade"] == each for each in heats["grade"].value_counts().index[1:MOST_GRADES]
        }
        # Effects on P multiply. Clipping keeps one mistyped result from making or breaking a window.
        log_p, times = np.log(heats["p_ppm"].to_numpy(float)), pd.DatetimeIndex(heats["tapped_at"])
        log_p = log_p.clip(*np.quantile(log_p, [0.005, 0.995]))
        study = Study(
            name, times, "p_ppm", log_p, signals.assign(**grades), controls, smallest_effect=0.02, shortest_block_h=4
        )
        return cls(study, heats)

    @cached_property
    def has_limits(self) -> bool:
        return bool(self.heats["limit_ppm"].notna().mean() >= 0.5)

    @cached_property
    def _excess(self) -> Floats:
        return np.asarray(np.log(self.heats["p_ppm"] / self.heats["limit_ppm"]).fillna(-np.inf))

    def choose(self, found: list[Candidate], unit: Converter) -> tuple[dict[str, Result], list[tuple[Candidate, Part]]]:
        """What came of each control, and the windows in order of their worth."""
        # The charge is advised heat by heat, and a fixed range of the same control could only contradict it.
        priced = set(control_prices(unit))
        advised = priced | {MAIN_BLOW.get(name, name) for name in priced} if self.has_limits else set()
        results, chosen = dict.fromkeys(advised, Result.IN_CHARGE_TABLE), list[tuple[Candidate, Part]]()
        worth = {each: sum(self.worth(each, part) for part in each.parts) for each in found}
        for each in sorted(found, key=lambda each: -worth[each] * (1.25 if each.was_in_force else 1)):
            if each.control.name in advised:
                continue
            parts = [part for part in each.parts if self.worth(each, part) >= SMALLEST_PART * worth[each]]
            if self.has_limits and worth[each] < WORTH_A_WINDOW / (2 if each.was_in_force else 1):
                results[each.control.name] = Result.NOT_NEEDED
            elif len(chosen) + len(parts) > MOST_WINDOWS or any(_twins(each, other) for other, _ in chosen):
                results[each.control.name] = Result.OUTRANKED
            else:
                results[each.control.name] = Result.WINDOW
                chosen += [(each, part) for part in parts]
        return results, chosen

    def worth(self, found: Candidate, part: Part) -> float:
        """The misses avoided in 100 later heats if those outside moved inside. Without limits, the share of P."""
        outside, later = found.outside(part), self.study.later
        if not self.has_limits:
            return float(-expm1(found.later.size) * outside[later].mean())
        excess = self._excess
        avoided = ndtr(excess / SAMPLING_SCATTER) - ndtr((excess + found.later.size) / SAMPLING_SCATTER)
        return float(100 * (avoided * outside)[later].mean())

    def in_ppm(self, log_factor: float) -> float:
        return float(self.heats["p_ppm"].mean() * np.expm1(min(log_factor, 5)))

    def window(self, found: Candidate, part: Part, changed_at: datetime | None) -> Window:
        # The effect is a factor on P. In ppm, it is what the later heats would gain by all moving inside.
        rows, effect, signals = self.study.later & part.covers(self.study.silicon), found.later, self.study.signals
        outside_ppm = self.heats["p_ppm"][rows].mean() / (1 + expm1(effect.size) * found.inside[rows].mean())
        circumstances = signals.reindex(columns=[HOT_METAL_P, AGE]).to_numpy(float)[found.inside]
        hot_metal_p, age = map(practice, circumstances.T)
        return found.as_window(
            part,
            changed_at,
            effect=outside_ppm * expm1(effect.size),
            effect_low=outside_ppm * expm1(effect.low),
            effect_high=outside_ppm * expm1(effect.high),
            effect_share=expm1(effect.size),
            avoidable_misses=self.worth(found, part) if self.has_limits else nan,
            steel_t=pd.Series(tapped_steel_t(signals)).median() if found.control.name in PER_TONNE else nan,
            at_equal_basicity=at_equal_basicity(found.control.name, signals),
            hot_metal_p_low=hot_metal_p.low,
            hot_metal_p_high=hot_metal_p.high,
            age_low=age.low,
            age_high=age.high,
        )

    def record(self, chosen: list[tuple[Candidate, Part]]) -> RegimeRecord:
        later = self.heats[self.study.later]
        met = np.ones(len(self.heats), bool)
        for each, part in chosen:
            met &= each.inside | ~part.covers(self.study.silicon)
        met, level = met[self.study.later], (later["p_ppm"].round(6) / later["limit_ppm"]).dropna()
        misses, median = (float((level > 1).sum()), level.median()) if self.has_limits else (nan, nan)
        means = later["p_ppm"][met].mean(), later["p_ppm"][~met].mean()
        return RegimeRecord(self.study.regime, len(later), misses, median, int(met.sum()), *means)


def _control(name: str, heats: Columns, grades: list[str], unit: Converter) -> Control:
    followers = moving_with(name) - {"basicity"} | {LIME} if at_equal_basicity(name, heats) else moving_with(name)
    room, grade = heat_room(heats, grades, name, unit), pd.factorize(np.array(grades, object))[0]
    return Control(name, room, grade, frozenset(followers), is_flux=name in FLUXES)


def _twins(one: Candidate, other: Candidate) -> bool:
    """Two fluxes are always twins: each moves the lime and the basicity, so together they could break a limit."""
    return (one.control.is_flux and other.control.is_flux) or bool(np.corrcoef(one.inside, other.inside)[0, 1] > TWINS)
