"""Errors of stored predictions, always beside those of a naive guess on the same rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite, nan

import pandas as pd

from models.common.metrics import Scores, score
from reports.document import Row, Table
from templates.wording import BLANK, ORIGIN, decimals, fixed, percent

FEWEST_TO_JUDGE = 20
"""Fewer errors than this get no chart and no verdict."""


@dataclass(frozen=True)
class Predictand:
    """What a kind of unit predicts, as the pages name it."""

    name: str
    unit: str
    prediction: str
    """As in "the forecast is 0.2 higher"."""
    counted_in: str
    """As it heads a column: "Heats"."""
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

    @cached_property
    def errors(self) -> pd.Series[float]:
        return self.rows["predicted"] - self.rows["actual"]

    @cached_property
    def scores(self) -> Scores:
        actual, lower, upper = self.rows["actual"], self.rows["lower"], self.rows["upper"]
        coverage = actual.between(lower, upper)[lower.notna() & upper.notna()].mean()
        return replace(score(actual, self.rows["predicted"]), coverage=coverage)

    @cached_property
    def naive(self) -> Scores:
        return score(self.rows["actual"], self.rows["baseline"])

    @cached_property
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
        """Returns a title with the mean error."""
        comparison = self.against_naive() if self.enough else "but are too few to judge"
        return f"{self.noun} were off by {self.amount(self.scores.mae)} on average {span}, {comparison}"

    def against_naive(self, guess: str = "the naive guess") -> str:
        """Returns words such as "12% less than the naive guess"."""
        if not isfinite(self.gain) or abs(self.gain) < 0.005:
            return f"the same as {guess}" if isfinite(self.gain) else "with no naive guess to compare"
        return f"{abs(self.gain):.0%} {'less' if self.gain > 0 else 'more'} than {guess}"

    def cells(self, heading: str) -> dict[str, str]:
        """Returns one row of an accuracy table, with the subject under `heading`."""
        scores, naive, number, judged = self.scores, self.naive, self.number, self.enough and isfinite(self.gain)
        return {
            heading: self.subject,
            self.predictand.counted_in: f"{scores.rows:,}",
            "MAE": number(scores.mae),
            "Naive MAE": number(naive.mae),
            "MAE against naive": f"{fixed(-100 * self.gain, signed=True)}%" if judged else BLANK,
            "RMSE": number(scores.rmse),
            "Naive RMSE": number(naive.rmse),
            "Bias": number(scores.bias, signed=True),
            "R²": fixed(scores.r2, 2 + (scores.r2 > 0.99)) if self.enough else BLANK,
            "Inside 90% interval": percent(scores.coverage),
        }

    def by_origin(self) -> Table | None:
        """Returns the scores of live and replayed predictions apart, if the other figures mix both."""
        apart = {ORIGIN[str(origin)].title(): own for origin, own in self.rows.groupby("origin")}
        rows = [Row(replace(self, subject=name, rows=own).cells("Origin")) for name, own in apart.items()]
        return Table(f"{self.subject}: live and replayed apart", rows) if len(rows) > 1 else None
