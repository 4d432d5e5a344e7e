"""What a user may have to say about a source, because the source itself cannot."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal[".", ","]


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line option of the same name."""

    encoding: str = "utf-8-sig"
    sheet: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None

    def how_to_set(self, name: str, *values: str) -> str:
        """Returns what the user must write to give an option one of these values."""
        return " or ".join(f"--{name.replace('_', '-')} {value}" for value in values)
