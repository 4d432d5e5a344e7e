"""The commands that bring data in."""

from pathlib import Path
from typing import Annotated

import typer

from cli.options import DateOrder, DecimalMark, Encoding, Sheet, UnitName


def import_files(
    unit: UnitName,
    files: Annotated[list[Path], typer.Argument(help="CSV, TSV or Excel exports.", show_default=False)],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report what would change, and store nothing.")] = False,
    encoding: Encoding = "utf-8-sig",
    sheet: Sheet = None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
) -> None:
    """Load exports for one unit: all of them, or none."""
    from cli.output import show_progress
    from plant.sources.options import ReadOptions
    from service import session
    from tasks import ingest

    site = session.site()
    show_progress()
    options = ReadOptions(encoding, sheet, date_order, decimal)
    print("\n".join(ingest.import_files(site, site.plant.unit(unit), files, options, dry_run=dry_run)))
