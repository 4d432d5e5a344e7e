"""Answers what a furnace's index would do at other settings."""

from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from models.common.contracts import Model
from models.permeability.hours import HOUR, INDEX
from models.permeability.labels import labels
from models.permeability.outlook import HEADLINE_HORIZON_H
from models.permeability.what_if import FurnacePlanner, SettingForecast
from plant.config import Furnace, Plant
from plant.errors import InputError
from plant.records import Readings
from reports.furnace.cells import forecast_cells
from tasks.answers import Answer
from tasks.plans import Plans
from templates.sentences import say
from templates.wording import Clock, between, figure, plain, with_unit

FIGURES = ["horizon_h", "unchanged", "predicted", "lower", "upper", "chance_in_band"]


class FurnaceDesk:
    """Holds the model and the history, and answers without the database."""

    def __init__(self, plant: Plant, unit: Furnace, model: Model, readings: Readings, windows: pd.DataFrame) -> None:
        self.unit, self._plant, self._clock, self._windows = unit, plant, Clock(plant.zone), windows
        self.model = FurnacePlanner(model, readings, unit)

    def choices(self) -> dict[str, list[str]]:
        """Returns nothing, since a furnace has no text inputs."""
        return {}

    def usual(self, grade: str | None) -> dict[str, float]:
        """Returns the controls as they stood in the latest running hour."""
        return {name: float(self.model.present[name]) for name in self.model.controls}

    def what_if(self, plans: Plans, now: datetime) -> Answer:
        """Returns the forecast from the latest running hour, with these settings in place of its own."""
        model, settings = self.model, self._settings(plans)
        result, age_h = model.what_if(settings), (now - model.time) / HOUR
        controls = [
            {"signal": self.unit.measured[name], "value": value, "now": model.present[name], "usual": model.usual[name]}
            | {"low": model.practice[name]["min"], "high": model.practice[name]["max"]}
            | {"out_of_range": name in result.out_of_range}
            for name, value in settings.items()
        ]
        label, at_once = labels(self.unit), result.planned[INDEX] - model.present[INDEX]
        refusal = say("furnace.out_of_reach", unit=self.unit.name, controls=controls) if result.unfamiliar else None
        reasons = [
            refusal or say("furnace.why", at_once=at_once, reasons=each, labels=label) for each in result.reasons
        ]
        windows = self._windows.assign(value=result.planned.reindex(self._windows["signal"]).to_numpy(float))
        outside = windows[(windows["value"] < windows["low"]) | (windows["value"] > windows["high"])]
        broken = say("furnace.broken_windows", windows=outside.to_dict("records"))
        rows = result.rows[FIGURES].assign(
            unfamiliar=result.unfamiliar,
            issued_at=model.time.tz_convert(self._plant.zone),
            reasons=reasons,
            broken_windows=broken,
            similar_cases=", ".join(map(self._plant.local, result.similar["time"])),
            data_age_h=age_h,
        )
        for name, value in settings.items():
            rows[[name, f"now_{name}", f"usual_{name}"]] = value, model.present[name], model.usual[name]

        ahead = result.rows[result.rows["horizon_h"] == HEADLINE_HORIZON_H].iloc[0]
        start = say("furnace.starts_from", time=self._clock.date_time(model.time), age_h=age_h)
        verdict = refusal or say("furnace.what_if", controls=controls, ahead=ahead)
        notes = [
            say("furnace.beyond_limit", signal=self.unit.measured[name], value=value)
            for name, value in settings.items()
            if (limit := self.unit.limits.get(name)) and np.clip(value, limit.low, limit.high) != value
        ]
        notes += [say("furnace.outside_windows", broken=broken)] * bool(broken) + [say("furnace.what_if_caveat")]
        return Answer(f"{verdict} {start}", rows, self._tables(result, controls, reasons), notes)

    def _settings(self, plans: Plans) -> dict[str, float]:
        if len(plans.values) != 1:
            raise InputError(f"A furnace takes one setting at a time, and the file has {len(plans.values)} rows.")
        settings = {str(name): value for name, value in plans.values.iloc[0].dropna().items()}
        self.model.check(settings | plans.changes)
        present = self.model.present
        return settings | {name: settings.get(name, present[name]) + change for name, change in plans.changes.items()}

    def _tables(
        self, result: SettingForecast, controls: list[dict[str, Any]], reasons: list[str]
    ) -> dict[str, pd.DataFrame]:
        settings = pd.DataFrame(
            {"Control": with_unit(each["signal"]), "Set to": plain(each["value"], 4), "Now": plain(each["now"], 4)}
            | {"Usual": plain(each["usual"], 4), "Range seen": between(each["low"], each["high"])}
            for each in controls
        )
        if result.unfamiliar:
            return {"Settings": settings}
        forecast = forecast_cells(result.rows, self._clock).drop(columns="Band").assign(Why=reasons)
        forecast.insert(2, "Without the change", [figure(value, 4) for value in result.rows["unchanged"]])
        headers = {"time": "Hour", INDEX: "Index", "permeability_after_4_h": "Index 4 h later"}
        headers |= {each["signal"].name: with_unit(each["signal"]) for each in controls}
        similar = result.similar.assign(
            time=result.similar["time"].map(self._plant.local),
            stayed_in_band=result.similar["stayed_in_band"].map({True: "yes", False: "no"}),
        ).rename(columns=headers | {"stayed_in_band": "Stayed in band"})
        return {"Settings": settings, "Forecast": forecast, "Similar past hours": similar}
