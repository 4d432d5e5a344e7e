"""Errors of stored predictions, always beside those of a naive guess on the same rows."""

from dataclasses import dataclass, replace
from math import isfinite, nan

import pandas as pd

from models.common.metrics import Scores, score
from models.permeability.hours import INDEX
from models.phosphorus.partition import hit_tolerance_ppm
from reports.document import Column, Row, Table
from reports.furnace_log import FurnaceLog
from reports.heat_log import HeatLog
from templates.wording import BLANK, clipped, decimals, fixed, listed, origins, percent

HEADLINE_HORIZON_H = 4
FEWEST_TO_JUDGE = 20
"""Fewer errors than this get no chart and no verdict."""


@dataclass(frozen=True)
class Outcomes:
    """Predictions of one kind, beside what was measured."""

    subject: str
    """As it starts a title: "4 h ahead"."""
    quantity: str
    unit: str
    rows: pd.DataFrame
    """time, actual, predicted, lower, upper, baseline, origin."""

    @property
    def enough(self) -> bool:
        return len(self.rows) >= FEWEST_TO_JUDGE

    @property
    def errors(self) -> "pd.Series[float]":
        return self.rows["predicted"] - self.rows["actual"]

    @property
    def scores(self) -> Scores:
        rows = self.rows
        bounded = rows.dropna(subset=["lower", "upper"])
        coverage = score(
            bounded["actual"], bounded["predicted"], interval=(bounded["lower"], bounded["upper"])
        ).coverage
        return replace(score(rows["actual"], rows["predicted"]), coverage=coverage)

    @property
    def naive(self) -> Scores:
        return score(self.rows["actual"], self.rows["baseline"])

    @property
    def gain(self) -> float:
        """The share of the naive guess's mean absolute error that the model avoids, where both predicted."""
        if not self.naive.mae > 0:
            return nan
        return 1 - float(self.errors[self.rows["baseline"].notna()].abs().mean()) / self.naive.mae

    def number(self, value: float, *, signed: bool = False) -> str:
        if self.unit == "ppm":
            return fixed(value, 1, signed=signed)
        return fixed(value, decimals(self.rows["actual"].median(), 5), signed=signed)

    def amount(self, value: float, *, signed: bool = False) -> str:
        return f"{self.number(value, signed=signed)}{' ppm' if self.unit == 'ppm' else ''}"

    def finding(self, span: str) -> str:
        comparison = self.against_naive() if self.enough else "but are too few to judge"
        what = "Predictions of P" if self.unit == "ppm" else f"Forecasts {self.subject}"
        return f"{what} were off by {self.amount(self.scores.mae)} on average {span}, {comparison}"

    def against_naive(self, guess: str = "the naive guess") -> str:
        """As in "12% less than the naive guess"."""
        if not isfinite(self.gain) or abs(self.gain) < 0.005:
            return f"the same as {guess}" if isfinite(self.gain) else "with no naive guess to compare"
        return f"{abs(self.gain):.0%} {'less' if self.gain > 0 else 'more'} than {guess}"


def forecast_outcomes(log: FurnaceLog, horizon_h: int = HEADLINE_HORIZON_H) -> Outcomes:
    rows = log.scored
    rows = rows[rows["horizon_h"] == horizon_h].rename(columns={"target_time": "time"})
    return Outcomes(f"{horizon_h} h ahead" if horizon_h else "Same hour", "index", "index units", rows)


def heat_outcomes(log: HeatLog, regime: str | None = None) -> Outcomes:
    rows = log.scored if regime is None else log.scored[log.scored["regime"] == regime]
    rows = rows.rename(columns=lambda name: "time" if name == "tapped_at" else name.removesuffix("_ppm"))
    return Outcomes("All heats" if regime is None else f"{clipped(regime, 12)} heats", "P, ppm", "ppm", rows)


def regimes_of(log: HeatLog) -> list[str]:
    """Highest P first; none for a shop of one regime."""
    names = log.scored.groupby("regime")["predicted_ppm"].mean().sort_values(ascending=False).index.tolist()
    # A few odd heats can lift a regime's mean above its neighbour's, but not its tolerance.
    names.sort(key=lambda name: -hit_tolerance_ppm(name, log.unit))
    return names if len(names) > 1 else []


def forecast_table(log: FurnaceLog, title: str) -> Table:
    """The same-hour estimate comes last: it is nearly arithmetic, and says little about the forecasts."""
    horizons = sorted(log.scored["horizon_h"].unique(), key=lambda horizon_h: (horizon_h == 0, horizon_h))
    # Where the index is derived from flow and pressure drop, its estimate is the same division.
    same_hour = forecast_outcomes(log, 0)
    if same_hour.scores.mae < 0.001 * same_hour.naive.mae:
        horizons.remove(0)
    rows = [_row(forecast_outcomes(log, horizon_h)) for horizon_h in horizons]
    shown = log.scored[log.scored["horizon_h"].isin(horizons)]
    note = "In index units. The naive guess repeats the last value."
    if rival := against_daily_mean(log):
        note += (
            f" The mean of the last 24 h is harder to beat: its MAE {rival.subject} is {rival.number(rival.naive.mae)}."
        )
    note += f" {origins(shown['origin'], 'prediction')}"
    if 0 in horizons:
        note += " The same-hour estimate only cross-checks the instruments."
    return Table(title, _columns("Horizon", "Hours"), [Row(cells) for cells in rows], note)


def against_daily_mean(log: FurnaceLog) -> Outcomes | None:
    """The headline forecasts beside the mean of the last 24 h, where that is a better guess than the last value."""
    running = log.history[INDEX].where(log.history["state"] == "running")
    outcomes = forecast_outcomes(log)
    means = running.rolling(24, min_periods=1).mean().reindex(outcomes.rows["issued_at"]).to_numpy(float)
    rival = replace(outcomes, rows=outcomes.rows.assign(baseline=means))
    return rival if rival.enough and rival.naive.mae < outcomes.naive.mae else None


def heat_table(log: HeatLog, title: str) -> Table:
    rows = []
    for regime in [None, *regimes_of(log)]:
        outcomes = heat_outcomes(log, regime)
        tolerance_ppm = [hit_tolerance_ppm(name, log.unit) for name in outcomes.rows["regime"]]
        hit_rates = (
            score(outcomes.rows["actual"], outcomes.rows[guess], tolerance=tolerance_ppm).hit_rate
            for guess in ("predicted", "baseline")
        )
        rows.append(Row([*_row(outcomes), *map(percent, hit_rates)]))
    names = regimes_of(log)
    tolerances = listed(
        (
            f"±{hit_tolerance_ppm(name, log.unit):g} ppm{f' for {name}' if names else ''}"
            for name in names or log.scored["regime"].unique()
        ),
        7,
    )
    note = (
        f"In ppm. The naive guess is a moving average of earlier lab results. A hit is within {tolerances}. "
        f"{origins(log.scored['origin'], 'prediction')}"
    )
    hits = [Column("Hit rate", True), Column("Naive hit rate", True)]
    return Table(title, [*_columns("Regime", "Heats"), *hits], rows, note)


def origin_table(outcomes: Outcomes, noun: str) -> list[Table]:
    """Only where both kinds are mixed in the other figures."""
    if outcomes.rows["origin"].nunique() < 2:
        return []
    rows = [
        Row(_row(replace(outcomes, subject=subject, rows=outcomes.rows[outcomes.rows["origin"] == origin])))
        for origin, subject in (("live", "Live"), ("replay", "Replayed"))
    ]
    return [Table(f"{outcomes.subject}: live and replayed apart", _columns("Origin", noun), rows)]


def _columns(segment: str, noun: str) -> list[Column]:
    figures = [noun, "MAE", "Naive MAE", "MAE against naive", "RMSE", "Naive RMSE", "Bias", "R²", "Inside 90% interval"]
    return [Column(segment, width_mm=22), *(Column(title, True, 19 if " " in title[6:] else None) for title in figures)]


def _row(outcomes: Outcomes) -> list[str]:
    scores, naive, number = outcomes.scores, outcomes.naive, outcomes.number
    return [
        outcomes.subject,
        f"{scores.rows:,}",
        number(scores.mae),
        number(naive.mae),
        f"{fixed(-100 * outcomes.gain, signed=True)}%" if outcomes.enough and isfinite(outcomes.gain) else BLANK,
        number(scores.rmse),
        number(naive.rmse),
        number(scores.bias, signed=True),
        fixed(scores.r2, 2 + (scores.r2 > 0.99)) if outcomes.enough else BLANK,
        percent(scores.coverage),
    ]
