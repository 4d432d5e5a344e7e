"""The `what-if` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from cli.options import AsOf, DecimalMark, Encoding, Sheet, UnitName


def what_if(
    unit: UnitName,
    plan: Annotated[
        list[str] | None,
        typer.Argument(
            help="Settings such as grade=X70 lime_kg=8000, a file of planned heats, or both.", show_default=False
        ),
    ] = None,
    as_of: AsOf = None,
    encoding: Encoding = "utf-8-sig",
    sheet: Sheet = None,
    decimal: DecimalMark = None,
) -> None:
    """Predict a furnace setting, a planned heat or a campaign. Piped, it writes CSV."""
    from cli.output import frame_rows, print_table, write_csv
    from plant.errors import InputError, NotEnoughData
    from plant.sources.options import ReadOptions
    from service import session
    from tasks import planning

    site = session.site(as_of)
    chosen = site.plant.unit(unit)
    files = [Path(word) for word in plan or [] if "=" not in word]
    if len(files) > 1:
        raise InputError(f"Give settings as NAME=VALUE and at most one file, not {files[0]} and {files[1]}.")
    settings = [word for word in plan or [] if "=" in word]
    plans = planning.read_plan(chosen, settings, next(iter(files), None), ReadOptions(encoding, sheet, None, decimal))
    try:
        answer = planning.what_if(site, chosen, plans)
    except NotEnoughData as cause:
        raise NotEnoughData(f"{unit}: {cause}") from None
    if not sys.stdout.isatty():
        write_csv(*frame_rows(answer["prediction"]))
        return
    # Headers with spaces wrap between words on a narrow terminal.
    prediction, similar = (table.rename(columns=lambda name: name.replace("_", " ")) for table in answer.values())
    words = ["reasons", "broken windows"]
    label = prediction.columns[0]
    print_table("Prediction", *frame_rows(prediction.drop(columns=[*words, "similar cases", "unfamiliar"])))
    if prediction["unfamiliar"].any():
        rows = ", ".join(map(str, prediction.loc[prediction["unfamiliar"], label]))
        print(f"This combination was never seen ({label} {rows}), so trust the figures less.\n")
    print_table("Why", *frame_rows(prediction[[label, *words]]))
    print_table("Similar past cases", *frame_rows(similar.head(25)))
    print(planning.CAVEAT)
