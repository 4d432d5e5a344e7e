"""Options that several commands take."""

from typing import Annotated, Literal

import typer

AsOf = Annotated[
    str | None, typer.Option(help="Hide what was known after this time (plant time unless it has an offset).")
]
OnlyUnit = Annotated[str | None, typer.Option(help="Only this furnace or converter.")]
UnitName = Annotated[
    str, typer.Argument(help="The furnace's or converter's name in the plant file.", show_default=False)
]
Encoding = Annotated[str, typer.Option(help="Of text files that are not UTF-8, such as cp1252.")]
Sheet = Annotated[str | None, typer.Option(help="Read only this sheet of a workbook.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates such as 01/02/2024.")]
DecimalMark = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, where 1.234 is unclear.")]
