"""What a user may have to say about a source, because the source itself cannot."""

from dataclasses import dataclass, replace
from typing import Literal

from plant.config import Unit

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    """The command-line options of the same names."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    plant_file_heading: str = ""
    """Set for a pull, which has no command line, so that its errors advise keys of the plant file."""

    def completed_by(self, unit: Unit) -> ReadOptions:
        """Returns the options with the plant file's keys in place of those that were not given."""
        return replace(self, date_order=self.date_order or unit.date_order, decimal=self.decimal or unit.decimal)

    def how_to_set(self, name: str, *values: str) -> str:
        """Returns what the user must write to give an option one of these values."""
        if self.plant_file_heading:
            return " or ".join(f'{name} = "{value}"' for value in values) + f" under [{self.plant_file_heading}]"
        return " or ".join(f"--{name.replace('_', '-')} {value}" for value in values)
