"""The `advise` command."""

from typing import Annotated

import typer

from cli.options import AsOf, DecimalMark, Encoding, Sheet, UnitName
lazy from cli.output import print_answer
lazy from plant.sources.options import ReadOptions
lazy from service import session
lazy from tasks import charges
lazy from tasks.plans import file_among, parse_plans


def advise(
    unit: UnitName,
    plan: Annotated[
        list[str] | None,
        typer.Argument(
            help="Settings such as grade=X70 hot_metal_si_pct=0.6, a file of planned heats, or both.",
            show_default=False,
        ),
    ] = None,
    as_of: AsOf = None,
    encoding: Encoding = "utf-8-sig",
    sheet: Sheet = None,
    decimal: DecimalMark = None,
) -> None:
    """Give the least-cost safe charge for planned heats. Piped, it writes CSV."""
    site = session.site(as_of)
    chosen, options = site.plant.unit(unit), ReadOptions(encoding, sheet, None, decimal)
    print_answer(charges.advise(site, chosen, parse_plans(chosen, *file_among(plan or []), options)))
