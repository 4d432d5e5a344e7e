"""A converter's model, loaded once, and the plans that users give it."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.charges import load_charge_model
from db.model_store import load_table
from db.registry import ModelRecord
from models.common.contracts import Floats, Model
from models.phosphorus.serving.planner import Planner
from plant.config import Converter
from plant.errors import InputError
from plant.identity import heat_number, plain_number
from tasks.answers import Answer
from tasks.heat_what_if import what_if
from tasks.history import training_history
from tasks.plans import Plans, known_spelling
from tasks.site import Site
from tasks.units import kind_of
from tasks.units.contract import Desk
lazy from tasks.charges import ChargeDesk

MAX_PLANS = 2000


class HeatPlanning(Desk):
    """Answers what-ifs, and advises charges."""

    def __init__(self, connection: Connection, site: Site, unit: Converter, record: ModelRecord, model: Model) -> None:
        heats = training_history(connection, kind_of(unit), site.as_of)
        # A plan is for the next heat, which an event dated further ahead does not touch.
        self.unit = unit.model_copy(update={"events": tuple(each for each in unit.events if each.at <= site.as_of)})
        self.plant, self.planner = site.plant, Planner.of(model, heats, self.unit)
        self.windows = load_table(connection, "windows", record.id)
        self.charge_model = load_charge_model(connection, self.unit, record.id)
        self.questions = {"what-if": self.what_if, "advise": lambda plans, _: self._charges.advise(plans)}

    def choices(self) -> dict[str, list[str]]:
        """Returns the grades and the other categories' values on record, the commonest first."""
        return self._choices

    def usual(self, grade: str | None) -> dict[str, float]:
        """Returns the value that each signal gets where a plan for the grade leaves it out."""
        signals = self.planner.signals(pd.DataFrame({"grade": [grade or ""]}))
        return {name: float(values[0]) for name, values in signals.items()}

    def what_if(self, plans: Plans, now: datetime) -> Answer:
        """Returns the predictions for the plans."""
        start = self._start_row(plans)
        return what_if(self.planner, self.windows, self.plant, plans, self.resolved(plans), start, now)

    def resolved(self, plans: Plans) -> pd.DataFrame:
        """Returns a row a plan: the grade and categories as they are on record, and the signals that the plan sets.

        A change is added to the value that the signal would otherwise have. A plan that starts from a past heat sets
        every signal. An export's numbers, times and P are passed over, so that a file of past heats serves as plans.
        """
        values, row = plans.values, self._start_row(plans)
        if not 0 < len(values) <= MAX_PLANS:
            raise InputError(f"Give between 1 and {MAX_PLANS} planned heats, not {len(values)}.")
        past = {} if row is None else self.planner.history.records(np.array([row])).to_dict("records")[0]
        given: dict[str, object] = {}
        for name in ("grade", *self.unit.categories):
            if name == "grade" or name in values or name in past:
                typed = [text if isinstance(text, str) else "" for text in values.get(name, [""] * len(values))]
                spelt = {text: known_spelling(name, text, self._choices.get(name, [])) for text in set(typed)}
                given[name] = [spelt[text] or past.get(name, "") for text in typed]
        names = [name for name in values.columns if name in self.unit.measured and name != "p_pct"]
        signals = {name: column for name in names if not np.isnan(column := values[name].to_numpy(float)).all()}
        self._check(dict.fromkeys(plans.changes, np.empty(0)) | signals)

        start = None if row is None else self.planner.sound_signals(row)
        if plans.changes:
            unchanged = self.planner.signals(pd.DataFrame(given | signals, values.index), start)
            signals |= {name: unchanged[name] + change for name, change in plans.changes.items()}
            self._check(signals)
        table = pd.DataFrame(given | signals, values.index)
        return table if start is None else self.planner.complete(table, start)

    def _check(self, signals: Mapping[str, Floats]) -> None:
        unit, recorded = self.unit, self.planner.state.practice.signals
        for name, values in signals.items():
            if name not in recorded:
                raise InputError(f"The model of {unit.name} has no signal {name!r}. It has {', '.join(recorded)}.")
            low, high = unit.measured[name].possible
            if len(wrong := np.flatnonzero((values < low) | (values > high) | np.isinf(values))):
                expected = f"a number from {low:g} to {high:g} {unit.measured[name].unit}".rstrip()
                raise InputError(f"Plan {wrong[0] + 1}: {name} would be {values[wrong[0]]:g}, not {expected}.")

    def _start_row(self, plans: Plans) -> int | None:
        if plans.start_heat is None:
            return None
        if (row := self._rows.get(plain_number(plans.start_heat))) is None:
            first, last = self.planner.history.inputs["heat_id"].iloc[[0, -1]].map(heat_number)
            raise InputError(f"{self.unit.name} has no heat {plans.start_heat!r} among its model's, {first} to {last}.")
        return row

    @cached_property
    def _charges(self) -> ChargeDesk:
        return ChargeDesk(self)

    @cached_property
    def _rows(self) -> dict[str, int]:
        """Of heats that share a number, the latest."""
        return {plain_number(heat_number(key)): row for row, key in enumerate(self.planner.history.inputs["heat_id"])}

    @cached_property
    def _choices(self) -> dict[str, list[str]]:
        history = self.planner.history
        texts = history.records(np.arange(len(history))).filter(["grade", *self.unit.categories])
        known = {str(name): column[column != ""].value_counts().index.tolist() for name, column in texts.items()}
        return {name: values for name, values in known.items() if values}
