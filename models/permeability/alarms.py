"""The rules that can warn of an excursion from the band, how they are judged, and which of them serves.

Every rule gives each hour a score for either side of the band, as log-odds, and warns from a threshold on. Rules are
only ever compared at thresholds that give the same number of false alarms.
"""

from dataclasses import dataclass
from enum import StrEnum, auto
from math import log, nan

import numpy as np
import pandas as pd

from models.common.contracts import Floats, Mask, Positions
from models.common.findings import Finding
from models.common.stored import Array, Stored
from models.permeability.hours import BAND_SIGMAS, WEEK_H, outside_band, running_index

WARNING_H = 4
"""How far ahead a warning looks. So warnings this close together belong to one episode."""
INDEPENDENCE = 0.35
"""How much of another hour's chance adds to the worst hour's: residuals of neighbouring hours go together."""
LOG_ODDS_PER_SIGMA = 1.7
"""The scale at which the logistic curve is closest to the normal one."""
THRESHOLDS = np.linspace(0, -3.2, 65)
"""From an even chance, or the band's edge, down to a chance of 4%, or a quarter of the way from its middle."""
MOST_HOURS_WARNED = 0.3
"""Of the hours in band. A warning that always stands would count as one false alarm, and tell nobody anything."""
FALSE_ALARMS_PER_WEEK = 2.5
"""Unless the plant chooses. It is about one a week for each of three shifts."""
FEWEST_WEEKS, FEWEST_EXCURSIONS = 2, 5


class Rule(StrEnum):
    MODEL = auto()
    THRESHOLD = auto()
    COMBINED = auto()


@dataclass(frozen=True)
class Alarm:
    """A rule with its threshold. Until there is a record to choose by, the model warns from a chance of 18%."""

    rule: Rule = Rule.MODEL
    threshold: float = log(0.18 / 0.82)

    def warned(self, scores: dict[Rule, Floats]) -> Mask:
        """Returns where it warns, a row an hour and a column a side. An hour warns only of its likelier side."""
        score = scores[self.rule]
        low, high = score.T
        return np.asarray((score >= self.threshold) & np.column_stack([~(high > low), ~(low >= high)]))


def chances_within(rows: pd.DataFrame, times: pd.Index) -> Floats:
    """Returns for each hour the chances that one of the next WARNING_H is below, and above, the band."""
    ahead = rows[rows["horizon_h"].between(1, WARNING_H) & rows["time"].isin(times)]
    inside = np.full((WARNING_H, len(times), 2), nan)
    place = ahead["horizon_h"].to_numpy(int) - 1, times.get_indexer(pd.Index(ahead["time"]))
    inside[place] = 1 - ahead[["chance_low", "chance_high"]].to_numpy(float)
    # The third hour has no forecast of its own.
    inside[2] = (inside[1] + inside[3]) / 2
    worst = inside.min(axis=0)
    return np.asarray(1 - worst * (inside.prod(axis=0) / worst) ** INDEPENDENCE).clip(max=0.99)


def rule_scores(rows: pd.DataFrame, times: pd.Index) -> dict[Rule, Floats]:
    """Returns each rule's scores from prediction rows: a row an hour, blank without a forecast, and a column a side."""
    chance = chances_within(rows, times)
    now = rows[rows["horizon_h"] == 1].set_index("time").reindex(times)
    index, low, high = (now[name].to_numpy(float) for name in ("baseline", "band_low", "band_high"))
    sigma = np.maximum(high - low, 1e-9 * np.abs(index)) / (2 * BAND_SIGMAS)
    model, plain = np.log(chance / (1 - chance)), LOG_ODDS_PER_SIGMA * np.c_[low - index, index - high] / sigma[:, None]
    return {Rule.MODEL: model, Rule.THRESHOLD: plain, Rule.COMBINED: (model + plain) / 2}


class Excursions:
    """The hours outside the band after WARNING_H hours that were not, among consecutive hours."""

    def __init__(self, hours: pd.DataFrame) -> None:
        self.outside, self.weeks = outside_band(hours), running_index(hours).count() / WEEK_H
        self.onsets, self.sides = np.nonzero(self.outside & (_lead_h(self.outside) == 0))

    def leads_h(self, warned: Mask) -> Positions:
        """Returns how long before each excursion its side was first warned of, within WARNING_H; 0 for a miss."""
        return _lead_h(warned)[self.onsets, self.sides]

    def false_alarms(self, warned: Mask) -> Positions:
        """Returns the start of each warning episode with no hour outside during it or in the WARNING_H after it."""
        starts = []
        for alarm, outside in zip(warned.T, self.outside.T, strict=True):
            at, total = np.flatnonzero(alarm), np.r_[0, outside.cumsum()]
            breaks = np.flatnonzero(at[1:] - at[:-1] > WARNING_H)
            first, last = np.concatenate([at[:1], at[breaks + 1]]), np.concatenate([at[breaks], at[-1:]])
            starts.append(first[total[np.minimum(last + WARNING_H + 1, len(alarm))] == total[first]])
        return np.concatenate(starts)

    def record(self, warned: Mask) -> Record:
        """Returns how the warnings did."""
        leads = self.leads_h(warned)
        rate = len(self.false_alarms(warned)) / self.weeks if self.weeks else nan
        lead_time_h = float(leads[leads > 0].mean()) if leads.any() else nan
        return Record(len(leads), int((leads > 0).sum()), lead_time_h, rate, int(warned.sum()))


@dataclass(frozen=True)
class Record:
    excursions: int
    caught: int
    lead_time_h: float
    """The mean, of those caught."""
    false_alarms_per_week: float
    hours_warned: int
    """A rule whose warnings stand for longer catches more for the same number of false alarms."""

    @property
    def caught_interval(self) -> tuple[float, float]:
        """Returns Wilson's 90% interval for the share caught."""
        z, count = 1.645, self.excursions
        half = z * (self.caught * (count - self.caught) / max(count, 1) + z**2 / 4) ** 0.5
        return (self.caught + z**2 / 2 - half) / (count + z**2), (self.caught + z**2 / 2 + half) / (count + z**2)


def _lead_h(marked: Mask) -> Positions:
    """How many hours ago, up to WARNING_H, the earliest mark was; 0 if there was none."""
    lead = np.zeros(marked.shape, int)
    for hours_ago in range(1, WARNING_H + 1):
        lead[hours_ago:][marked[:-hours_ago]] = hours_ago
    return lead


@dataclass(frozen=True)
class RuleRecord(Finding):
    """One rule on the validated hours, within the false alarms that the plant allows."""

    rule: str
    served: bool
    weeks: float
    excursions: int
    caught: int
    false_alarms_per_week: float


class Curve(Stored):
    """One rule's record at each of the first THRESHOLDS."""

    false_alarms_per_week: Array
    caught: Array

    def step(self, false_alarms_per_week: float) -> int:
        """Returns how far down THRESHOLDS the rule can go before it first has more false alarms than this."""
        return max(int((np.maximum.accumulate(self.false_alarms_per_week) <= false_alarms_per_week).sum()) - 1, 0)


class TradeOff(Stored):
    """What each rule caught, and at what cost, on hours that the model had not seen."""

    excursions: int = 0
    weeks: float = 0
    curves: dict[Rule, Curve] = {}  # noqa: RUF012

    @classmethod
    def of(cls, hours: pd.DataFrame, scores: dict[Rule, Floats]) -> TradeOff:
        """Returns the record of the rules whose scores are given for these hours."""
        excursions, curves = Excursions(hours), {}
        in_band = ~excursions.outside.any(axis=1) & running_index(hours).notna().to_numpy()
        for rule in scores:
            records: list[Record] = []
            for threshold in THRESHOLDS if excursions.weeks else []:
                warned = Alarm(rule, threshold).warned(scores)
                if records and warned[in_band].sum() > MOST_HOURS_WARNED * in_band.sum():
                    break
                records.append(excursions.record(warned))
            rates, caught = [each.false_alarms_per_week for each in records], [each.caught for each in records]
            curves[rule] = Curve(false_alarms_per_week=np.array(rates), caught=np.array(caught))
        return cls(excursions=len(excursions.onsets), weeks=excursions.weeks, curves=curves)

    @property
    def enough(self) -> bool:
        """Returns whether the record is long enough to choose by."""
        return self.weeks >= FEWEST_WEEKS and self.excursions >= FEWEST_EXCURSIONS

    def alarm(self, rule: Rule, false_alarms_per_week: float) -> Alarm:
        """Returns the rule at its lowest threshold that kept within so many false alarms."""
        return Alarm(rule, THRESHOLDS[self.curves[rule].step(false_alarms_per_week)])

    def records(self, false_alarms_per_week: float | None) -> list[RuleRecord]:
        """Returns each rule's record, or none if there is not enough to choose by."""
        served, records = self.best(false_alarms_per_week).rule, []
        for rule, curve in self.curves.items() if self.enough else []:
            step = curve.step(false_alarms_per_week or FALSE_ALARMS_PER_WEEK)
            figures = self.weeks, self.excursions, int(curve.caught[step]), curve.false_alarms_per_week[step]
            records.append(RuleRecord(rule.value, rule is served, *figures))
        return records

    def best(self, false_alarms_per_week: float | None) -> Alarm:
        """Returns the alarm that caught most at about so many false alarms."""
        if not self.enough:
            return Alarm()
        allowed = false_alarms_per_week or FALSE_ALARMS_PER_WEEK

        def caught(rule: Rule) -> float:
            # The count at a single threshold turns on one or two excursions.
            curve = self.curves[rule]
            return float(sum(curve.caught[curve.step(share * allowed)] for share in (0.5, 0.75, 1, 1.25, 1.5)))

        return self.alarm(max([Rule.COMBINED, Rule.MODEL, Rule.THRESHOLD], key=caught), allowed)
