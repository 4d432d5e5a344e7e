"""The `trial` and `compare` commands."""

from typing import Annotated, Literal

import typer

from cli.options import AsOf, UnitName
lazy from cli.output import print_answer
lazy from service import session
lazy from tasks import comparisons, trials

To = Annotated[str | None, typer.Option("--to", help="The end, which itself is left out. By default now.")]


def trial(
    unit: UnitName,
    start: Annotated[str | None, typer.Option("--from", help="The start. Without it, the plant file's trials.")] = None,
    end: To = None,
    grade: Annotated[list[str] | None, typer.Option(help="A grade that took part; repeat it. By default all.")] = None,
    changes: Annotated[list[str] | None, typer.Option(help="A signal that was changed on purpose; repeat it.")] = None,
    heats: Annotated[
        list[str] | None, typer.Option(help="The numbers of the heats that took part, with commas.")
    ] = None,
    alternate: Annotated[Literal["odd", "even"] | None, typer.Option(help="Only these heat numbers took part.")] = None,
    as_of: AsOf = None,
) -> None:
    """Judge a trial, or any period: better, worse, no difference or too early. Piped, it writes CSV."""
    site = session.site(as_of)
    print_answer(
        trials.trial(site, site.plant.unit(unit), start, end, grade or (), changes or (), heats or (), alternate)
    )


def compare(
    unit: UnitName,
    by: Annotated[
        str, typer.Option(help="crew, vessel, lance, shift, or a category of the plant's own.", show_default=False)
    ],
    start: Annotated[str | None, typer.Option("--from", help="The start. By default the training window's.")] = None,
    end: To = None,
    as_of: AsOf = None,
) -> None:
    """Compare crews, vessels, lances or shifts at equal grade and hot metal. Piped, it writes CSV."""
    site = session.site(as_of)
    print_answer(comparisons.compare(site, site.plant.unit(unit), by, start, end))
