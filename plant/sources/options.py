"""What a user may have to say about a file, because the file itself cannot."""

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
