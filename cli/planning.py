"""The `what-if`, `advise` and `heat` commands."""

from collections.abc import Callable
from typing import Annotated

import typer

from cli.options import AsOf, DecimalMark, Encoding, Sheet, UnitName
lazy from cli.output import print_answer
lazy from plant.sources.options import ReadOptions
lazy from service import session
lazy from tasks import heat_record, planning
lazy from tasks.plans import file_among, parse_plans


def _planning_command(question: str, summary: str, settings_help: str) -> Callable[..., None]:
    def command(
        unit: UnitName,
        plan: Annotated[list[str] | None, typer.Argument(help=settings_help, show_default=False)] = None,
        as_of: AsOf = None,
        encoding: Encoding = "utf-8-sig",
        sheet: Sheet = None,
        decimal: DecimalMark = None,
    ) -> None:
        site = session.site(as_of)
        chosen = site.plant.unit(unit)
        plans = parse_plans(chosen, *file_among(plan or []), ReadOptions(encoding, sheet, None, decimal))
        print_answer(planning.ask(question, site, chosen, plans))

    command.__name__, command.__doc__ = question, f"{summary} Piped, it writes CSV."
    return command


what_if = _planning_command(
    "what-if",
    "Predict a furnace setting, a planned heat or a campaign.",
    "Settings such as grade=X70 lime_kg=8000, a file of planned heats, or both. "
    "A sign is a change (lime_kg=+500), and heat=NUMBER starts from a past heat.",
)
advise = _planning_command(
    "advise",
    "Give the least-cost safe charge for planned heats.",
    "Settings such as grade=X70 hot_metal_si_pct=0.6, a file of planned heats, or both.",
)


def heat(
    unit: UnitName,
    heat_id: Annotated[str, typer.Argument(help="The plant's heat number.", show_default=False)],
    vessel: Annotated[str | None, typer.Option(help="Where two vessels use the same numbers.")] = None,
    as_of: AsOf = None,
) -> None:
    """Show one heat: its inputs, slag balance, prediction, result, advised charge and like heats."""
    site = session.site(as_of)
    with site.engine.connect() as connection:
        print_answer(heat_record.heat(connection, site, site.plant.unit(unit), heat_id, vessel))
