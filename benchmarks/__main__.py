"""`make bench`. With no command it runs `models`, `commands` and `imports`, on the simulator."""

from pathlib import Path
from typing import Annotated

import typer

from cli.main import tune_process
lazy from benchmarks import accuracy, noise_floor
lazy from benchmarks.charges import compare as compare_charges
lazy from benchmarks.commands import time_commands
lazy from benchmarks.importing import compare as compare_imports
lazy from benchmarks.installation import Tables
lazy from benchmarks.trials import on_files, on_simulator
lazy from benchmarks.works import Size, prove
lazy from benchmarks.year import drive

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _all_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        for benchmark in (models, commands, imports):
            benchmark()


@app.command()
def floor(seeds: int = 2) -> None:
    """P beside the noise floor, and its intervals by route, on simulated shops whose truth is known."""
    _show(noise_floor.compare(seeds))


@app.command()
def models() -> None:
    """Accuracy and CPU time beside the noise floor, the papers' recipes and FLAML, on simulated data."""
    floor()
    _show(accuracy.on_simulator())


@app.command()
def files(
    plant_file: Path,
    unit: str,
    exports: list[Path],
    cut: Annotated[str, typer.Option(help="Fit on what was known before this time; score from it on.")],
) -> None:
    """The same comparison on one unit's own exports."""
    _show(accuracy.on_files(plant_file, unit, exports, cut))


@app.command()
def commands(
    scale: Annotated[list[int], typer.Option(help="1 or 10 times the papers' sizes; repeat it.")] = [1, 10],  # noqa: B006
    earlier: Annotated[Path | None, typer.Option(help="Another version's `tuyere` command, to time beside.")] = None,
) -> None:
    """Time and memory of every command and flow, and the times of the plant page and the views."""
    for each in scale:
        _show(time_commands(each, earlier))


@app.command()
def charges(seeds: int = 3) -> None:
    """The advised charge beside the alternatives, on simulated shops whose truth is known."""
    _show(compare_charges(seeds))


@app.command()
def trials(
    plant_file: Annotated[Path | None, typer.Argument()] = None,
    unit: Annotated[str, typer.Argument()] = "",
    exports: Annotated[list[Path] | None, typer.Argument()] = None,
    cut: Annotated[str, typer.Option(help="Judge periods that begin from this time on.")] = "1970-01-01",
) -> None:
    """Trials beside a t-test, on the simulator or on one unit's own exports."""
    _show(on_files(plant_file, unit, exports or [], cut) if plant_file else on_simulator())


@app.command()
def imports(rows: int = 1_000_000) -> None:
    """`tuyere import` beside pandas."""
    _show(compare_imports(rows))


@app.command()
def year(
    days: Annotated[int, typer.Option(min=20, max=365, help="A shorter run has all but the clock changes.")] = 365,
    minutes: Annotated[float | None, typer.Option(min=2, help="Leave out ordinary nights to end in this time.")] = None,
) -> None:
    """A simulated year through the flows, from a backup of version 0.1."""
    _show(drive(days, minutes))


@app.command()
def works(
    furnaces: Annotated[int, typer.Option(min=1)] = 4,
    converters: Annotated[int, typer.Option(min=1)] = 6,
    years: float = 5,
    heats_per_day: int = 28,
    monthly: Annotated[bool, typer.Option(help="Also the monthly report, with the papers' protocols.")] = True,
) -> None:
    """A whole works under the real service, on this machine and on Dask, and the size of Prefect's tables."""
    _show(prove(Size(furnaces, converters, years, heats_per_day), monthly=monthly))


def _show(tables: Tables) -> None:
    for title, table in tables.items():
        print(f"{title}\n{table.to_string(index=False, na_rep='', float_format='{:.4g}'.format)}\n", flush=True)


if __name__ == "__main__":
    tune_process()
    app()
