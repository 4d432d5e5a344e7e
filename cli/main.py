"""The `tuyere` command. Its modules import lazily, so that the quick commands stay quick."""

import gc
import os
import sys
from io import TextIOWrapper

import typer
lazy from psycopg import OperationalError

from cli import backup, data, demo, init, models, planning, running, serving, sql, status, trials
from plant.errors import TuyereError

app = typer.Typer(
    help="Forecasts and reports for furnace permeability and end-point phosphorus. Start with `tuyere demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(init.init)
app.command("import")(data.import_files)
for command in (
    data.imports,
    data.undo_import,
    data.pull,
    data.accept_change,
    running.run,
    running.backtest,
    planning.what_if,
    planning.advise,
    planning.heat,
    trials.trial,
    trials.compare,
    serving.serve,
    serving.stop,
    status.status,
    sql.sql,
    sql.sql_user,
    backup.backup,
    backup.restore,
    backup.use_database,
):
    app.command()(command)
app.add_typer(models.app, name="models")


def tune_process() -> None:
    """Comes before the first import of NumPy."""
    # Units are fitted side by side on a thread each, and one thread also makes results repeat exactly.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    # Importing the libraries makes many objects that live for good, so collecting often only wastes time.
    gc.set_threshold(1_000_000, 20, 20)


def main() -> None:
    tune_process()
    # Units and plant labels need more than a scheduler's ASCII locale can print.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except TuyereError as error:
        sys.exit(f"tuyere: {error}")
    except Exception as error:
        cause = getattr(error, "orig", error)
        if isinstance(cause, OperationalError | OSError):
            sys.exit(f"tuyere: {cause}")
        raise
    finally:
        gc.freeze()
