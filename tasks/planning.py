"""What-if: predictions for a furnace setting or planned heats, held against the operating windows."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path

import pandas as pd

from db.model_store import load_table
from plant.config import Converter, Furnace
from plant.errors import InputError
from plant.loading import suggestion
from plant.records import Heats
from plant.sources.options import ReadOptions
from tasks.history import training_history
from tasks.serving import serving_model
from tasks.site import Site
from tasks.units import kind_of

FURNACE_COLUMNS = [
    "horizon_h",
    "unchanged",
    "predicted",
    "lower",
    "upper",
    "chance_in_band",
    "unfamiliar",
    "issued_at",
    "reasons",
]
CAVEAT = "These figures come from observed practice, not from trials. A prediction never releases a heat."


def read_plan(
    unit: Furnace | Converter, settings: Sequence[str], file: Path | None, options: ReadOptions
) -> pd.DataFrame:
    """A row a plan, from NAME=VALUE pairs, a file, or a file with pairs that apply to every row."""
    if not settings and file is None:
        example = (
            "coal_injection_t_h=40"
            if isinstance(unit, Furnace)
            else "grade=X70 lime_kg=8000, or a file of planned heats"
        )
        raise InputError(f"Say what to try, such as {example}.")
    plans = pd.DataFrame(index=[0])
    if file is not None:
        from plant.sources.reading import read_plans

        plans = read_plans(file, unit, options).reset_index(drop=True)
    for setting in settings:
        name, _, value = (part.strip() for part in setting.partition("="))
        if not value:
            raise InputError(f"{setting!r} is not a setting. Write NAME=VALUE.")
        if name == "grade" and isinstance(unit, Converter):
            plans[name] = value
        elif name in unit.measured and name != "p_pct":
            plans[name] = _number(name, value)
        else:
            raise InputError(f"{unit.name} has no input {name!r}.{suggestion(name, unit.measured)}")
    return plans


def _number(name: str, text: str) -> float:
    try:
        if isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{name}: {text!r} is not a number. Write it with a decimal point and no unit.")


def what_if(site: Site, unit: Furnace | Converter, plans: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tables "prediction" and "similar past cases"."""
    record, model = serving_model(site, kind_of(unit))
    # A plan is for the next heat or hour, which an event dated further ahead does not touch.
    unit = unit.model_copy(update={"events": tuple(event for event in unit.events if event.at <= site.as_of)})
    with site.engine.connect() as connection:
        history = training_history(connection, kind_of(unit), site.as_of)
        windows = load_table(connection, "windows", record.id)
    match history, unit:
        case Heats(), Converter() as converter:
            from tasks.heat_planning import HeatPlanning

            rows, similar = HeatPlanning(site, converter).tables(plans)
            return {"prediction": rows, "similar past cases": similar}
        case pd.DataFrame() as readings, Furnace() as furnace:
            from models.permeability.what_if import what_if as planned_setting

            if len(plans) != 1:
                raise InputError(f"A furnace takes one setting at a time, and the file has {len(plans)} rows.")
            answer = planned_setting(
                model, readings, furnace, {str(name): value for name, value in plans.iloc[0].dropna().items()}
            )
            values = windows.assign(value=answer.inputs.iloc[0].reindex(windows["signal"]).to_numpy(float)).dropna(
                subset="value"
            )
            departures = values.assign(inside=values["value"].between(values["low"], values["high"]))
            rows = answer.rows[FURNACE_COLUMNS].assign(broken_windows=_broken(departures))
            rows["similar_cases"] = ", ".join(map(site.plant.local, answer.similar["time"]))
    tables = {"prediction": rows, "similar past cases": answer.similar}
    return {title: _in_plant_time(table, unit) for title, table in tables.items()}


def _broken(departures: pd.DataFrame) -> str:
    outside = departures.loc[~departures["inside"], ["label", "value", "low", "high"]].to_numpy()
    return "; ".join(f"{label} {value:.5g} is outside {low:.5g}–{high:.5g}" for label, value, low, high in outside)


def _in_plant_time(table: pd.DataFrame, unit: Furnace | Converter) -> pd.DataFrame:
    times = table.select_dtypes("datetimetz")
    return table.assign(**{name: times[name].dt.tz_convert(unit.timezone) for name in times.columns})
