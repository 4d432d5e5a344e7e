"""`tuyere init`."""

import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from cli.options import DateOrder, DecimalMark, Encoding, Sheet
lazy from plant.errors import InputError
lazy from plant.settings import Settings, read_settings
lazy from plant.sources.drafting import Draft, draft_plant
lazy from plant.sources.options import ReadOptions
lazy from plant.sources.reading import open_grids
lazy from plant.sources.tables import find_table, open_source
lazy from service.postgres import database_url
lazy from service.system import make_home

TABLE_ROWS_SURVEYED = 1_000_000


def init(
    files: Annotated[list[Path] | None, typer.Argument(help="CSV, TSV or Excel exports.", show_default=False)] = None,
    table: Annotated[
        list[str] | None, typer.Option(help="A table or view in the plant's Postgres, as schema.name. Repeatable.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="The plant's time zone, such as Europe/Berlin.")] = None,
    name: Annotated[str, typer.Option(help="The plant's name, as reports show it.")] = "My plant",
    encoding: Encoding = "utf-8-sig",
    sheet: Sheet = None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the plant file, keeping a dated copy.")] = False,
    print_only: Annotated[bool, typer.Option("--print", help="Print the draft, and write nothing.")] = False,
) -> None:
    """Draft the plant file from exports or tables."""
    if bool(files) == bool(table):
        raise InputError(
            "Name either the exports, as in `tuyere init furnace.xlsx`, or tables with --table schema.name."
        )
    settings = read_settings()
    path = settings.plant_file
    if path.exists() and not (force or print_only):
        raise InputError(f"{path} exists already. Use --print to see a draft to copy from, or --force to replace it.")
    options = ReadOptions(encoding, sheet, date_order, decimal)
    draft = _draft(settings, files or [], table or [], name, timezone, options)
    if print_only:
        typer.echo(draft.text, nl=False)
    else:
        make_home(settings.home)
        if path.exists():
            copy = path.rename(path.with_name(f"plant.{datetime.now():%Y%m%d-%H%M%S-%f}.toml"))
            typer.echo(f"Kept the earlier plant file as {copy}")
        path.write_text(draft.text, encoding="utf-8")
        typer.echo("\n  ".join([f"Drafted {path}", *draft.findings]))
    if draft.doubts:
        typer.echo("\n  ".join(["\nTo check:", *draft.doubts]), err=print_only)
    if not print_only:
        imports = [_import_command(unit, paths, options) for unit, paths in draft.origins.items() if files]
        typer.echo("\n  ".join(["\nNext:", *imports, *_first_runs(draft)]))


def _draft(
    settings: Settings, files: list[Path], tables: list[str], name: str, timezone: str | None, options: ReadOptions
) -> Draft:
    if files:
        return draft_plant({str(path): open_grids(path, options) for path in files}, name, timezone, options)

    with open_source(
        settings.source_url.get_secret_value() if settings.source_url else database_url(settings)
    ) as source:
        grids = {table: [find_table(source, table).grid(first_rows=TABLE_ROWS_SURVEYED)] for table in tables}
        return draft_plant(grids, name, timezone, options)


def _first_runs(draft: Draft) -> list[str]:
    """The nightly run reports on the shift and month just gone, which would be empty if the data ends before them."""
    if draft.latest is None or datetime.now(UTC) - draft.latest < timedelta(hours=8):
        return ["tuyere run nightly"]
    as_of = draft.latest.isoformat("T", "minutes")
    return ["tuyere run retrain", *(f"tuyere run {kind}-report --as-of {as_of}" for kind in ("shift", "monthly"))]


def _import_command(unit: str, paths: list[str], options: ReadOptions) -> str:
    words = ["tuyere", "import", unit, *paths]
    for option, value in vars(options).items():
        if value != getattr(type(options), option):
            words += [f"--{option.replace('_', '-')}", value]
    return shlex.join(words)
