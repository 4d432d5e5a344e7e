"""The commands that bring data in."""

from pathlib import Path
from typing import Annotated

import typer

from cli.options import DateOrder, DecimalMark, Encoding, Sheet, UnitName
lazy from cli.output import print_answer, show_progress
lazy from plant.sources.options import ReadOptions
lazy from service import session
lazy from tasks import checking, ingest, undo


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
    site = session.site()
    show_progress()
    options = ReadOptions(encoding, sheet, date_order, decimal)
    print("\n".join(ingest.import_files(site, site.plant.unit(unit), files, options, dry_run=dry_run)))


def imports(
    unit: Annotated[str | None, typer.Argument(help="Only this furnace or converter.", show_default=False)] = None,
) -> None:
    """List the imports, and which of them an edit of the plant file has outdated."""
    print_answer(undo.imports_of(session.site(), unit))


def undo_import(
    unit: UnitName,
    number: Annotated[
        int | None, typer.Argument(help="As `tuyere imports` lists it.", show_default="the latest")
    ] = None,
) -> None:
    """Take back an import, with the models and predictions that rested on it."""
    site = session.site()
    print("\n".join(undo.undo_import(site, site.plant.unit(unit), number)))


def pull(
    unit: UnitName,
    whole: Annotated[bool, typer.Option("--all", help="Read the tables again from the start.")] = False,
) -> None:
    """Fetch what is new or corrected in a unit's tables, as the nightly run does."""
    site = session.site()
    print(f"{unit}: {ingest.pull(site, site.plant.unit(unit), deep=True, whole=whole)}")


def accept_change(
    unit: UnitName,
    signal: Annotated[
        str | None, typer.Argument(help="Needed only if several are blocked.", show_default=False)
    ] = None,
) -> None:
    """Accept a lasting change of a signal that the nightly check took for a wrong unit."""
    site = session.site()
    print(checking.accept_change(site, site.plant.unit(unit), signal))
