"""`tuyere models`: list, compare, pin and roll back."""

from dataclasses import astuple
from typing import Annotated

import typer

from cli.options import OnlyUnit, UnitName
lazy from cli.output import print_table
lazy from db import registry
lazy from plant.errors import InputError
lazy from service import session
lazy from tasks import champions

app = typer.Typer(help="List, compare, pin and roll back models.", invoke_without_command=True, rich_markup_mode=None)
Reason = Annotated[str, typer.Option(help="Stored with the decision.")]
ModelId = Annotated[int, typer.Argument(help="A number from `tuyere models`.", show_default=False, min=0, max=2**62)]
BY_HAND = "Decided at the command line."


@app.callback()
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_models()


@app.command("list")
def list_models(
    unit: OnlyUnit = None, last: Annotated[int, typer.Option(min=1, help="How many of each unit.")] = 10
) -> None:
    """The latest models, and why each serves or not."""
    site = session.site()
    columns = ["model", "state", "fitted", "trained until", "rows", "recipe", "decision"]
    with site.engine.connect() as connection:
        for each in site.units(unit):
            rows = [
                (
                    model.id,
                    _state(model),
                    site.plant.local(model.created_at),
                    site.plant.local(model.trained_until),
                    model.training_rows,
                    model.recipe["summary"],
                    f"{model.decision}: {model.decision_reason}",
                )
                for model in registry.service_models(connection, each.name, last)
            ]
            print_table(each.name, columns, rows)


def _state(model: registry.ModelRecord) -> str:
    if model.pinned or model.is_champion:
        return "pinned" if model.pinned else "champion"
    return "" if model.has_estimators else "record only"


@app.command()
def compare(first: ModelId, second: ModelId) -> None:
    """Two models' recipes and validation errors."""
    site = session.site()
    with site.engine.connect() as connection:
        models = [registry.record(connection, model_id) for model_id in (first, second)]
        scores = registry.validations(connection, [first, second])
    if models[0].unit != models[1].unit:
        raise InputError(
            f"Model {first} is of {models[0].unit} and model {second} of {models[1].unit}. Compare two of one unit."
        )
    rows = [
        (model.id, site.plant.local(model.trained_until), model.training_rows, model.recipe["summary"])
        for model in models
    ]
    print_table("Recipes", ["model", "trained until", "rows", "recipe"], rows)
    columns = ["segment", "model", "rows", "rmse", "mae", "coverage", "naive rmse", "naive mae"]
    print_table("Validation, each on the latest rows of its own history", columns, map(astuple, scores))


@app.command()
def pin(model: ModelId, reason: Reason = BY_HAND) -> None:
    """Make a model the champion, and keep nightly refits from replacing it."""
    print(champions.pin(session.site(), model, reason))


@app.command()
def unpin(unit: UnitName, reason: Reason = BY_HAND) -> None:
    """Let nightly refits replace the champion again."""
    print(champions.unpin(session.site(), unit, reason))


@app.command()
def rollback(unit: UnitName, reason: Reason = BY_HAND) -> None:
    """Return to the previous champion, and pin it."""
    print(champions.roll_back(session.site(), unit, reason))
