"""What a user may have to say about a source, because the source itself cannot."""

from dataclasses import dataclass, replace
from typing import Literal

from plant.config import Unit

_CHOICES = {"date_order": ("dmy", "mdy"), "decimal": (".", ",")}


@dataclass(frozen=True)
class ReadOptions:
    """The command-line options of the same names."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None

    def completed_by(self, unit: Unit) -> ReadOptions:
        """Returns the options with the plant file's keys in place of those that were not given."""
        return replace(self, date_order=self.date_order or unit.date_order, decimal=self.decimal or unit.decimal)


def by_key(name: str, unit: Unit) -> str:
    """Returns the sentence on how the plant file settles an option."""
    return f"Say which with {' or '.join(f'{name} = "{each}"' for each in _CHOICES[name])} under [{unit.heading}]."


def by_option(name: str) -> str:
    """Returns the sentence on how a command settles it, for a reader who has a shell."""
    return f"Or give {' or '.join(f'--{name.replace("_", "-")} {each}' for each in _CHOICES[name])} to the command."
