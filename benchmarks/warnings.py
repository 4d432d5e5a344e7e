"""Replays a furnace's whole record, and compares the warning rules at equal false alarms."""

from dataclasses import asdict
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.installation import Tables
from models.common.contracts import SEED, Mask, silent
from models.permeability import system
from models.permeability.alarms import FALSE_ALARMS_PER_WEEK, Alarm, Excursions, Rule, TradeOff, rule_scores
from models.permeability.hours import WEEK_H, hourly
from models.permeability.state import State
from plant.config import Furnace
from plant.records import Readings

FIRST_FIT = timedelta(days=21)
REFIT_EVERY = timedelta(days=30)
SEARCH_EVERY_REFITS = 3
RATES = (1, FALSE_ALARMS_PER_WEEK, 4)
RESAMPLES = 2000


def replay_warnings(readings: Readings, unit: Furnace) -> Tables:
    """Returns the rules with thresholds set afterwards, and the alarms that earlier data alone would have chosen.

    Each month is forecast by a fit on the hours before it. Intervals hold 90%, from resampling whole weeks.
    """
    hours = hourly(readings, unit).loc[readings.index[0] + FIRST_FIT :]
    starts = pd.date_range(hours.index[0], hours.index[-1] + REFIT_EVERY, freq=REFIT_EVERY)
    recipe, parts, chosen = None, [], {rate: [] for rate in RATES}
    for number, (start, stop) in enumerate(pairwise(starts)):
        earlier, times = readings[readings.index < start], hours.index[(hours.index >= start) & (hours.index < stop)]
        if number % SEARCH_EVERY_REFITS == 0:
            recipe = system.search(earlier, unit, recipe, silent).recipe.dump()
        model = system.train(earlier, unit, recipe, silent).model
        parts.append(rule_scores(system.predict(model, readings[readings.index <= stop], unit, start).rows, times))
        for rate in RATES:
            chosen[rate].append(State.of(model).trade_off.best(rate).warned(parts[-1]))
    scores = {rule: np.concatenate([part[rule] for part in parts]) for rule in Rule}
    excursions, trade_off = Excursions(hours), TradeOff.of(hours, scores)
    weeks = excursions.onsets // WEEK_H
    count = len(hours) // WEEK_H + 1
    weights = np.random.default_rng(SEED).multinomial(count, np.full(count, 1 / count), RESAMPLES)[:, weeks]

    def shares(warned: Mask) -> np.ndarray:
        return weights @ (excursions.leads_h(warned) > 0) / np.maximum(weights.sum(axis=1), 1)

    def row(warned: Mask, rate: float | None = None) -> dict[str, object]:
        low, high = np.quantile(shares(warned), [0.05, 0.95])
        figures = asdict(excursions.record(warned)) | {"share_low": low, "share_high": high}
        if rate:
            plain = trade_off.alarm(Rule.THRESHOLD, rate).warned(scores)
            low, high = np.quantile(shares(warned) - shares(plain), [0.05, 0.95])
            figures |= {"over_threshold_low": low, "over_threshold_high": high}
        return figures

    equal = [
        {"allowed": rate, "rule": rule, **row(trade_off.alarm(rule, rate).warned(scores), rate)}
        for rate in RATES
        for rule in Rule
    ]
    served = [{"alarm": f"best so far, for {rate} a week", **row(np.concatenate(chosen[rate]))} for rate in RATES]
    served.append({"alarm": "the model, from 18%", **row(Alarm().warned(scores))})
    return {"warnings at equal false alarms": pd.DataFrame(equal), "warnings as served": pd.DataFrame(served)}
