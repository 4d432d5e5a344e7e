"""How each kind of unit reads its sources: a module `plant.sources.KIND` a kind, behind the protocol `SourceKind`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

import pandas as pd

from plant.config import Unit
from plant.records import Batch
lazy from plant.sources.checking import GridReader, Part
lazy from plant.sources.layout import Layout
lazy from plant.sources.pulling import Feed


@dataclass(frozen=True)
class DraftRules:
    """What `tuyere init` must know about a kind."""

    prefix: str
    """Of its units' names."""
    meaning: Callable[[str], str | None]
    """Of a header."""
    target: str
    gives_target: Callable[[Collection[str]], bool]
    no_target: str
    suspicious: float
    """The rank correlation with the target from which a column is taken for a copy of it."""
    lab_signals: Collection[str]
    """What a lab's file or table may add."""
    lab_keys: Callable[[list[str]], dict[str, str | list[str]]]
    """Gives the keys of the plant file that name such tables."""
    lab_note: str
    """Why the lab's other columns are left out."""


class SourceKind(Protocol):
    DRAFT: DraftRules

    def complete_layout(self, layout: Layout, unit: Unit) -> None:
        """Finds the columns that the plant file need not list, such as the only time."""

    def read(self, reader: GridReader, unit: Unit) -> Part:
        """Returns the checked rows of one grid."""

    def read_labels(self, reader: GridReader, unit: Unit) -> pd.DataFrame:
        """Returns the text columns of a file of plans, by row number."""

    def merge(self, parts: Sequence[Part], unit: Unit) -> Part:
        """Returns the sheets of one file as one part."""

    def batch(self, parts: Sequence[Part], unit: Unit) -> Batch:
        """Returns the batch of merged parts, in which a later one corrects an earlier one."""

    def pull(self, feed: Feed, unit: Unit) -> Batch:
        """Returns the finished rows of the unit's tables."""


def source_kind(unit: Unit | type[Unit]) -> SourceKind:
    """Returns the reader of the unit's kind."""
    return cast(SourceKind, import_module(f"plant.sources.{unit.kind}"))
