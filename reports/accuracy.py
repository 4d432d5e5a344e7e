"""Errors of stored predictions, always beside those of a naive guess on the same rows."""

from dataclasses import dataclass, replace
from math import isfinite, nan

import pandas as pd

from models.common.metrics import Scores, score
from reports.document import Column, Row, Table
from templates.wording import BLANK, decimals, fixed, percent

FEWEST_TO_JUDGE = 20
"""Fewer errors than this get no chart and no verdict."""


@dataclass(frozen=True)
class Predictand:
    """What a kind of unit predicts, as the pages name it."""

    name: str
    unit: str
    prediction: str
    """As in "the forecast is 0.2 higher"."""
    measured_in_unit: bool = False
    """False for an index, which plants scale as they please and which is shown as a bare number."""

    @property
    def axis(self) -> str:
        return f"{self.name}, {self.unit}" if self.measured_in_unit else self.name

    def amount(self, number: str) -> str:
        """Returns the number with its unit, if it has one."""
        return f"{number} {self.unit}" if self.measured_in_unit else number


@dataclass(frozen=True)
class Outcomes:
    """Predictions of one kind, beside what was measured."""

    subject: str
    """As it starts a title: "4 h ahead"."""
    noun: str
    """As it starts a sentence: "Forecasts 4 h ahead"."""
    predictand: Predictand
    rows: pd.DataFrame
    """time, actual, predicted, lower, upper, baseline, origin."""

    @property
    def enough(self) -> bool:
        return len(self.rows) >= FEWEST_TO_JUDGE

    @property
    def errors(self) -> pd.Series[float]:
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
        """Returns an error in the unit of the predictions, with as many decimals as suit their size."""
        places = 1 if self.predictand.measured_in_unit else decimals(self.rows["actual"].median(), 5)
        return fixed(value, places, signed=signed)

    def amount(self, value: float, *, signed: bool = False) -> str:
        """Returns `number` with its unit."""
        return self.predictand.amount(self.number(value, signed=signed))

    def finding(self, span: str) -> str:
        comparison = self.against_naive() if self.enough else "but are too few to judge"
        return f"{self.noun} were off by {self.amount(self.scores.mae)} on average {span}, {comparison}"

    def against_naive(self, guess: str = "the naive guess") -> str:
        """As in "12% less than the naive guess"."""
        if not isfinite(self.gain) or abs(self.gain) < 0.005:
            return f"the same as {guess}" if isfinite(self.gain) else "with no naive guess to compare"
        return f"{abs(self.gain):.0%} {'less' if self.gain > 0 else 'more'} than {guess}"


def origin_table(outcomes: Outcomes, noun: str) -> list[Table]:
    """Only where both kinds are mixed in the other figures."""
    if outcomes.rows["origin"].nunique() < 2:
        return []
    rows = [
        Row(score_cells(replace(outcomes, subject=subject, rows=outcomes.rows[outcomes.rows["origin"] == origin])))
        for origin, subject in (("live", "Live"), ("replay", "Replayed"))
    ]
    return [Table(f"{outcomes.subject}: live and replayed apart", score_columns("Origin", noun), rows)]


def score_columns(segment: str, noun: str) -> list[Column]:
    """Returns the columns of `score_cells`."""
    figures = [noun, "MAE", "Naive MAE", "MAE against naive", "RMSE", "Naive RMSE", "Bias", "R²", "Inside 90% interval"]
    wide = ("MAE against naive", "Inside 90% interval")
    return [Column(segment, width_mm=22), *(Column(title, True, 19 if title in wide else None) for title in figures)]


def score_cells(outcomes: Outcomes) -> list[str]:
    """Returns one row of an accuracy table."""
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
