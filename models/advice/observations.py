"""A unit's heats or hours as trials and comparisons take them: the outcomes, and what may be held equal."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from models.advice.effects import Effect, smooth_terms, wild
from models.advice.metallurgy import FLUXES, is_given
from models.advice.windows.steady import steady, undisturbed
from models.common.contracts import Floats, Mask
from models.common.folds import excluded
from models.permeability.hours import FLOW, INDEX
from models.phosphorus.features import heat_features, recorded_signals
from plant.catalogue import DERIVED_CONTROLS
from plant.config import Converter, Furnace
from plant.identity import heat_number
from plant.records import Heats

MOST_GRADES = 40
"""Rarer grades than these share one term."""
FEWEST_OF_A_GRADE = 5
FEWEST_ROWS_A_SIGNAL = 3
FEW_VALUES = 6
"""A category with more, such as the lance, marks stretches of time, and is left to the drift."""


@dataclass(frozen=True)
class Outcome:
    """Something that a change is judged by."""

    name: str
    better: int
    """-1 where less is better, 1 where more is, and 0 where neither is."""
    multiplies: bool = False
    """Whether effects act on it as factors, so that its logarithm is modelled."""
    holds_controls: bool = True
    """False for what the crew itself decides, such as flux, where only the circumstances are held equal."""
    one_event: float = 0.0
    """How much a single rare event, such as a miss, adds to its row."""

    def modelled(self, values: Floats) -> Floats:
        """Returns the values on the scale on which effects add up."""
        return np.log(values) if self.multiplies else values

    def in_units(self, effect: Effect, level: float, confidence: float = 0.9) -> Floats:
        """Returns the effect and the ends of its interval in the outcome's unit, for rows whose mean is `level`."""
        ends = effect.size + effect.margin(confidence) * np.array([0, -1, 1])
        return level * np.exp(-effect.size) * np.expm1(ends.clip(max=10)) if self.multiplies else ends


@dataclass(frozen=True)
class Observations:
    """A row a heat or hour, in time order. All the frames share one RangeIndex."""

    keys: pd.DataFrame
    """`time` (a heat's tap, the middle of an hour), `grade`, `number` (the heat's), `excluded` and `count`."""
    values: pd.DataFrame
    """A column an outcome, NaN where it is not known."""
    outcomes: list[Outcome]
    """The first is the main one."""
    signals: pd.DataFrame
    givens: list[str]
    """The signals that are circumstances, and not the crew's doing."""
    controls: list[str]
    worthwhile_share: float
    """The smallest change of the main outcome that a trial should be long enough to find."""
    hourly: bool = False
    """Whether rows are hours, which follow each other too closely to be judged one by one."""
    categories: pd.DataFrame = field(default_factory=pd.DataFrame)

    def take(self, rows: Mask) -> Self:
        """Returns only these rows."""
        frames = {name: frame for name, frame in vars(self).items() if isinstance(frame, pd.DataFrame)}
        return replace(self, **{name: each[rows].reset_index(drop=True) for name, each in frames.items() if len(each)})  # type: ignore[arg-type]

    def pooled(self, labels: Floats) -> tuple[Self, pd.Series[int]]:
        """Returns the means of each run of rows with one label, and the first row of each run."""
        runs = np.cumsum(np.diff(labels, prepend=labels[:1]) != 0)
        how = {"time": "mean", "grade": "first", "number": "first", "excluded": "any", "count": "sum"}
        keys, values = self.keys.groupby(runs).agg(how), self.values.groupby(runs).mean()
        pooled = replace(
            self, keys=keys, values=values, signals=self.signals.groupby(runs).mean(), categories=pd.DataFrame()
        )
        return pooled, self.keys.index.to_series().groupby(runs).first()

    def held_equal(self, outcome: Outcome) -> list[str]:
        """Returns the signals to hold equal for an outcome, as far as there are rows enough to fit them."""
        # Crews blow again because P is high, so a reblow is never held equal.
        everything = [str(name) for name in self.signals if name != "reblow"]
        choices = [everything, self.givens] if outcome.holds_controls else [self.givens]
        return next((names for names in choices if len(self.keys) >= FEWEST_ROWS_A_SIGNAL * len(names)), [])

    def confounders(self, names: list[str]) -> Floats:
        """Returns the terms of an intercept, the grades, the categories that have few values, and these signals."""
        counts = self.keys["grade"].value_counts().iloc[1:MOST_GRADES]
        grades = self.keys["grade"].to_numpy(object)[:, None] == counts.index[counts >= FEWEST_OF_A_GRADE].to_numpy()
        few = [pd.get_dummies(labels) for _, labels in self.categories.items() if 1 < labels.nunique() <= FEW_VALUES]
        return np.column_stack([np.ones(len(grades)), grades, *few, *smooth_terms(self.signals[names]).values()])


def heat_signals(inputs: pd.DataFrame, unit: Converter) -> pd.DataFrame:
    """Returns the recorded signals of these heats, with their basicity and lime share."""
    signals, features = inputs[recorded_signals(inputs, unit)].astype(float), heat_features(inputs, unit)
    return signals.assign(**{name: features[name] for name in DERIVED_CONTROLS if name in features})


def heat_observations(heats: Heats, unit: Converter) -> Observations:
    """Returns the heats with their P, misses in 100 heats, flux and cost, where records, limits and prices allow."""
    inputs, p_ppm = heats.inputs.reset_index(drop=True), heats.latest_p_ppm().reset_index(drop=True)
    signals = heat_signals(inputs, unit)
    limit_ppm = inputs["grade"].map({grade: unit.turndown_limit_ppm(grade) for grade in inputs["grade"].unique()})
    missed = (p_ppm.round(6) > limit_ppm.astype(float)).astype(float).where(p_ppm.notna() & limit_ppm.notna())

    def total(weights: dict[str, float]) -> pd.Series[float]:
        amounts = signals[[name for name in weights if name in signals]]
        # A blank counts as none only in an addition that is often left out.
        amounts = amounts.fillna({name: 0 for name, amount in amounts.items() if (amount > 0).mean() < 0.8})
        sums = (amounts * pd.Series(weights)[amounts.columns]).sum(axis=1, skipna=False, min_count=1).astype(float)
        return sums.mask(wild(np.asarray(sums, float)))

    materials, miss_price = total(unit.prices), unit.prices.get("miss", 0) * missed.notna().any()
    judged = {
        Outcome("p_ppm", -1, multiplies=True): p_ppm.where(p_ppm > 0),
        Outcome("misses", -1, one_event=100): 100 * missed,
        Outcome("flux_kg", -1, holds_controls=False): total(dict.fromkeys(FLUXES, 1.0)),
        Outcome("cost", -1, holds_controls=False, one_event=miss_price): (
            (materials if materials.notna().any() else 0) + miss_price * missed.fillna(p_ppm * 0)
            if miss_price
            else materials
        ),
    }
    outcomes = [outcome for outcome, values in judged.items() if outcome.multiplies or values.notna().any()]
    known = {name: signal for name, signal in unit.measured.items() if name in signals}
    return Observations(
        _keys(pd.DatetimeIndex(inputs["tapped_at"]), unit).assign(
            grade=inputs["grade"], number=inputs["heat_id"].map(heat_number)
        ),
        pd.DataFrame({outcome.name: judged[outcome] for outcome in outcomes}),
        outcomes,
        signals,
        givens=[name for name, signal in known.items() if is_given(signal)],
        controls=[name for name, signal in known.items() if signal.control and name != "slag_kg"],
        worthwhile_share=0.05,
        categories=heats.categories.reindex(inputs["heat_id"]).fillna("").reset_index(drop=True),
    )


def hour_observations(hours: pd.DataFrame, unit: Furnace) -> Observations:
    """Returns a furnace's running hours with their index, steady hours in 100, and wind."""
    controls = [name for name, signal in unit.measured.items() if signal.control and name in hours]
    controls = [name for name in controls if name not in (INDEX, FLOW)]
    judged = {
        Outcome(INDEX, 1): hours[INDEX],
        Outcome("steady_hours", 1): 100 * steady(hours),
        Outcome(FLOW, 1): hours.reindex(columns=[FLOW])[FLOW],
    }
    outcomes = [outcome for outcome, values in judged.items() if outcome.name == INDEX or values.notna().any()]
    observations = Observations(
        _keys(pd.DatetimeIndex(hours.index) - pd.Timedelta(minutes=30), unit),
        pd.DataFrame({outcome.name: judged[outcome].to_numpy(float) for outcome in outcomes}),
        outcomes,
        # Operators cut coal and oxygen because a furnace hangs, so only the settings of calm hours are held equal.
        hours[controls].where(undisturbed(hours)).ffill().reset_index(drop=True),
        givens=[],
        controls=controls,
        worthwhile_share=0.02,
        hourly=True,
    )
    return observations.take((hours["state"] == "running").to_numpy())


def _keys(times: pd.DatetimeIndex, unit: Converter | Furnace) -> pd.DataFrame:
    return pd.DataFrame({"time": times, "grade": "", "number": "", "excluded": excluded(times, unit), "count": 1})
