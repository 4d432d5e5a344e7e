"""The tables that a search, a fit or a study leaves for the reports. Each is declared by the type of its rows."""

import re
from dataclasses import dataclass, fields
from typing import Self

import pandas as pd


@dataclass(frozen=True)
class Finding:
    """A row of plain values: text, numbers, booleans and UTC times."""

    @classmethod
    def stored_name(cls) -> str:
        """Returns the name in the database, such as "shap_sample". Renaming a class therefore needs a migration."""
        return re.sub(r"(?<=.)([A-Z])", r"_\1", cls.__name__).lower()

    @classmethod
    def columns(cls) -> list[str]:
        """Returns the names of the table's columns."""
        return [column.name for column in fields(cls)]

    @classmethod
    def table(cls, rows: list[Self]) -> pd.DataFrame:
        """Returns the rows as a table, which has its columns even when there are none."""
        return pd.DataFrame([vars(row) for row in rows], columns=cls.columns())


type Findings = dict[type[Finding], pd.DataFrame]


@dataclass(frozen=True)
class Correlation(Finding):
    """One ordered pair of signals on the training rows."""

    first: str
    second: str
    correlation: float


@dataclass(frozen=True)
class ShapSample(Finding):
    """One signal's value and contribution in one sampled prediction."""

    segment: str
    row: int
    signal: str
    value: float
    shap: float


@dataclass(frozen=True)
class PaperProtocol(Finding):
    """One model's scores under the paper's own protocol, which reads the future."""

    protocol: str
    segment: str
    candidate: str
    rows: int
    rmse: float
    mae: float
    r2: float
    hit_rate: float
