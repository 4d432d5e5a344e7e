"""Decides which heat each row of a batch speaks of. docs/data-checks.md gives the rules in words."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count, pairwise
from math import isclose, isnan, nan
from statistics import median_low

import numpy as np
import pandas as pd

from db.versions import Doubt
from models.common.contracts import Floats
from plant.identity import EARLIEST_SAMPLE, KEY_MARK, SAME_TAP_WITHIN, heat_number, plain_number

MISTYPED_DATE = timedelta(days=45)
"""How far a wrong day or month moves a tap. Beyond it, a second row is another heat unless there is evidence."""
LATEST_ANALYSIS = timedelta(days=180)
"""A later result belongs to a heat that has not arrived, if the plant's numbers may have come round again."""
LAB_TURNAROUND = timedelta(hours=1)
"""A result can be of any heat that was tapped up to this long before it."""
NEIGHBOURS = 5
"""Heats whose numbers differ by no more than this are tapped within a few days of each other."""
TELLING_VALUES = 3
"""So many values seldom all agree, or all differ, by chance."""
OUT_OF_TURN = 100
"""A lab lists a result within so many heats of its turn."""


@dataclass
class Heat:
    """What matching needs to know of a stored heat, or of a row that has a tap time."""

    key: str
    tapped_at: datetime
    vessel: str
    values: Floats
    """The signals that vary from heat to heat."""
    p_ppm: float = nan
    file_ordinal: int | None = None
    """The last file of this batch that gave the heat."""

    def agreement(self, other: Heat) -> tuple[int, int]:
        """Returns how many values both heats have, P among them, and how many of those are equal."""
        ours, theirs = np.append(self.values, self.p_ppm), np.append(other.values, other.p_ppm)
        # That two heats both lack an addition says nothing.
        shared = ~np.isnan(ours + theirs) & ((ours != 0) | (theirs != 0))
        return int(shared.sum()), int((np.abs(ours - theirs)[shared] <= 1e-9 * np.abs(ours[shared])).sum())

    def may_be_of(self, vessel: str) -> bool:
        """Returns whether nothing says that the heat was blown in another vessel."""
        return not vessel or self.vessel in ("", vessel)


@dataclass
class Matcher:
    """The heats that bear a batch's numbers. It learns the batch's own heats as it matches them."""

    keys_around: Callable[[datetime], list[str]]
    """Gives the keys of all stored heats that were tapped within a few days of a time."""
    pulled_from: datetime | None
    by_number: dict[str, list[Heat]] = field(default_factory=dict)

    def bearing(self, number: str) -> list[Heat]:
        """Returns the list of the known heats with this number, in any spelling."""
        return self.by_number.setdefault(plain_number(heat_number(number)), [])

    def match_taps(self, rows: list[Heat], former_keys: list[str]) -> list[str]:
        """Returns the key of each row, whose `key` is its number. A row that was stored before keeps its former key."""

        def nearest_first(position: int) -> tuple[int | None, timedelta, datetime]:
            row = rows[position]
            rivals = [heat for heat in self.bearing(row.key) if heat.may_be_of(row.vessel)]
            gap = min((abs(heat.tapped_at - row.tapped_at) for heat in rivals), default=timedelta.max)
            return row.file_ordinal, min(gap, MISTYPED_DATE), row.tapped_at

        keys = list(former_keys)
        for position in sorted(range(len(rows)), key=nearest_first):
            row, heats = rows[position], self.bearing(rows[position].key)
            heats.sort(key=lambda heat: (not heat.may_be_of(row.vessel), abs(heat.tapped_at - row.tapped_at)))
            former = keys[position]
            heat = next((heat for heat in heats if (heat.key == former if former else self._is_same(heat, row))), None)
            if heat is None:
                taken = {other.key for other in heats}
                unused = (f"{row.key}{KEY_MARK}#{nth}" if nth > 1 else row.key for nth in count(1))
                key = former or next(key for key in unused if key not in taken)
                heats.append(heat := Heat(key, row.tapped_at, row.vessel, row.values))
            heat.tapped_at, heat.vessel, heat.file_ordinal = row.tapped_at, row.vessel or heat.vessel, row.file_ordinal
            heat.p_ppm = heat.p_ppm if isnan(row.p_ppm) else row.p_ppm
            keys[position] = heat.key
        return keys

    def _is_same(self, heat: Heat, row: Heat) -> bool:
        gap = abs(heat.tapped_at - row.tapped_at)
        if gap <= SAME_TAP_WITHIN and heat.may_be_of(row.vessel):
            return True
        if heat.file_ordinal == row.file_ordinal:
            return False
        shared, equal = heat.agreement(row)
        alike = equal >= 0.8 * shared
        twins = alike and shared >= TELLING_VALUES and heat.p_ppm == row.p_ppm
        if not heat.may_be_of(row.vessel):
            return not gap and alike and shared >= TELLING_VALUES
        if gap <= MISTYPED_DATE:
            return shared < TELLING_VALUES or 2 * equal >= shared
        if not alike:
            return False
        # A wrong year: the table no longer has the heat at that time, or the heat stood there out of sequence. Before
        # the pulled period the table may have dropped a real heat for its age, so more must agree: the time of day,
        # which a wrong date leaves as it is, or twice as many values.
        gone = self.pulled_from is not None and (
            heat.tapped_at >= self.pulled_from or _is_whole_days(gap) or equal >= 2 * TELLING_VALUES
        )
        if twins or (gone and shared >= TELLING_VALUES):
            return True
        fits_now = shared >= TELLING_VALUES or self._in_sequence(row.key, row.tapped_at)
        return fits_now and not self._in_sequence(row.key, heat.tapped_at)

    def _in_sequence(self, number: str, tapped_at: datetime) -> bool:
        return any(0 < abs(_serial(key) - _serial(number)) <= NEIGHBOURS for key in self.keys_around(tapped_at))

    def match_dated(self, rows: pd.DataFrame, newest_tap: datetime | None) -> list[str | Doubt]:
        """Returns for each row without a tap time the key of the heat nearest its time `when`, or why it has none."""
        taps = [sorted(heat.tapped_at for heat in heats) for heats in self.by_number.values()]
        gaps = [later - earlier for each in taps for earlier, later in pairwise(each)]
        cycles = [gap for gap in gaps if gap > 4 * SAME_TAP_WITHIN]
        reach = min(LATEST_ANALYSIS, median_low(cycles) / 2) if cycles else LATEST_ANALYSIS
        matches: list[str | Doubt] = []
        for number, vessel, when in zip(rows["heat_id"], rows["vessel"], rows["when"], strict=True):
            heats = [heat for heat in self.bearing(number) if heat.may_be_of(vessel)]
            heats.sort(key=lambda heat: abs(when - heat.tapped_at))
            delays = [when - heat.tapped_at for heat in heats]
            if not heats or (abs(delays[0]) > reach and not self._counted_on(heats[0].tapped_at, when, newest_tap)):
                matches.append(Doubt.NO_HEAT)
            elif len(heats) > 1 and heats[0].vessel != heats[1].vessel and _both_fit(*delays[:2]):
                matches.append(Doubt.WHICH_VESSEL)
            else:
                matches.append(heats[0].key)
        return matches

    def _counted_on(self, tapped_at: datetime, later: datetime, newest_tap: datetime | None) -> bool:
        """Whether the stored heats show that the numbers did not start again between the two times."""
        if newest_tap is None or not tapped_at < later < newest_tap:
            return False
        then, now = ([_serial(key) for key in self.keys_around(moment)] for moment in (tapped_at, later))
        return min(now, default=nan) > max(then, default=nan) + (later - tapped_at).days

    def match_undated(self, rows: pd.DataFrame) -> list[str | Doubt]:
        """Returns for each row without any time the key of the one heat that it can mean, or why it has none."""
        rivals = [
            [heat for heat in self.bearing(number) if heat.may_be_of(vessel)]
            for number, vessel in zip(rows["heat_id"], rows["vessel"], strict=True)
        ]
        matches: list[str | Doubt] = [heats[0].key if heats else Doubt.NO_HEAT for heats in rivals]
        contested = [position for position, heats in enumerate(rivals) if len(heats) > 1]
        p_ppm = rows["p_ppm"].tolist()
        repeats: dict[str, int] = {}
        for position in contested:
            equal = (heat.key for heat in rivals[position] if isclose(heat.p_ppm, p_ppm[position]))
            if key := next((key for key in equal if key not in repeats), None):
                repeats[key] = position
        # A few results equal last year's by chance. When many do, they are last year's, sent again.
        explained = {position: key for key, position in repeats.items() if 4 * len(repeats) >= len(contested)}
        doubts = []
        for position in contested:
            heats = rivals[position]
            beside = [heat for heat in heats if heat.file_ordinal is not None and self.pulled_from is None]
            open_heats = beside if len(beside) == 1 else [heat for heat in heats if isnan(heat.p_ppm)]
            doubt = Doubt.WHICH_VESSEL if len({heat.vessel for heat in heats}) > 1 else Doubt.WHICH_YEAR
            matches[position] = explained.get(position) or (open_heats[0].key if len(open_heats) == 1 else doubt)
            doubts += [position] if matches[position] is Doubt.WHICH_YEAR else []
        in_turn = _in_turn(rivals, matches) if doubts else {}
        for position in in_turn.keys() & doubts:
            matches[position] = in_turn[position]
        return matches


def _in_turn(rivals: list[list[Heat]], matches: list[str | Doubt]) -> dict[int, str]:
    """Returns the key of each result whose number repeats, if the results prove to stand in the order of their heats.

    Going both ways from a result whose heat is certain, each takes the heat that was tapped next to its neighbour's.
    """
    start = next((position for position, match in enumerate(matches) if not isinstance(match, Doubt)), None)
    if start is None:
        return {}
    taps = {heat.key: heat.tapped_at for heats in rivals for heat in heats}
    turns = {key: turn for turn, key in enumerate(sorted(taps, key=taps.__getitem__))}
    keys: dict[int, str] = {}
    for walk in (range(start, len(rivals)), range(start, -1, -1)):
        turn = turns[matches[start]]
        for position in [position for position in walk if rivals[position]]:
            (steps, key), *others = sorted((abs(turns[heat.key] - turn), heat.key) for heat in rivals[position])
            if steps <= OUT_OF_TURN and all(further > 3 * steps for further, _ in others):
                turn = turns[key]
                keys |= {position: key} if others else {}
    # A list that is sorted by number, or that holds only one of the years, would leave many heats without a result.
    contested = [heats for heats in rivals if len(heats) > 1]
    wanted = max(len(contested), len({heat.key for heats in contested for heat in heats}))
    return keys if len(set(keys.values())) >= 0.8 * wanted else {}


def _is_whole_days(gap: timedelta) -> bool:
    """Whether two taps so far apart have the same time of day, in summer or winter time."""
    return (gap + timedelta(hours=1)) % timedelta(days=1) in [timedelta(hours=hours) for hours in range(3)]


def _both_fit(nearest: timedelta, second: timedelta) -> bool:
    """Whether a result that came so long after each of two taps could be of the second heat."""
    is_before_blow = nearest < -EARLIEST_SAMPLE
    longest = SAME_TAP_WITHIN if is_before_blow else max(3 * abs(nearest) + EARLIEST_SAMPLE, LAB_TURNAROUND)
    return -EARLIEST_SAMPLE <= second <= longest


def _serial(key: str) -> float:
    digits = re.findall(r"[0-9]{1,15}", heat_number(key))
    return float(digits[-1]) if digits else nan
