"""Answers what a furnace's index would do at other settings."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from models.common.contracts import Model
from models.permeability.hours import HOUR, INDEX
from models.permeability.labels import labels
from models.permeability.outlook import HEADLINE_HORIZON_H
from models.permeability.what_if import FurnacePlanner, SimilarHour
from plant.config import Furnace, Plant
from plant.errors import InputError
from plant.records import Readings
from reports.document import Concern, Item, Tile
from reports.furnace.cells import forecast_row
from tasks.answers import Answer
from tasks.plans import Plans
from tasks.units.contract import Desk
from templates.sentences import say
from templates.wording import Clock, between, chance, figure, plain, with_unit

FIGURES = ["horizon_h", "unchanged", "predicted", "lower", "upper", "chance_in_band"]


class FurnaceDesk(Desk):
    """Holds the model and the history, and answers without the database."""

    def __init__(self, plant: Plant, unit: Furnace, model: Model, readings: Readings, windows: pd.DataFrame) -> None:
        self.unit, self._plant, self._clock = unit, plant, Clock(plant.zone)
        self._windows, self._labels = windows.to_dict("records"), labels(unit)
        self.model = FurnacePlanner(model, readings, unit)
        self.questions = {"what-if": self.what_if}

    def choices(self) -> dict[str, list[str]]:
        """Returns nothing, since a furnace has no text inputs."""
        return {}

    def usual(self, grade: str | None) -> dict[str, float]:
        """Returns the controls as they stood in the latest running hour."""
        return {name: self.model.present[name] for name in self.model.controls}

    def what_if(self, plans: Plans, now: datetime) -> Answer:
        """Returns the forecast from the latest running hour, with these settings in place of its own."""
        model, settings = self.model, self._settings(plans)
        result, age_h = model.what_if(settings), (now - model.time) / HOUR
        controls = [
            {"signal": self.unit.measured[name], "value": value, "now": model.present[name]}
            | {"out_of_range": name in result.out_of_range, **asdict(model.practice[name])}
            for name, value in settings.items()
        ]
        at_once = result.planned[INDEX] - model.present[INDEX]
        refusal = say("furnace.out_of_reach", unit=self.unit.name, controls=controls) if result.unfamiliar else None
        reasons = [
            refusal or say("furnace.why", at_once=at_once, reasons=each, labels=self._labels) for each in result.reasons
        ]
        windows = [window | {"value": result.planned.get(window["signal"], np.nan)} for window in self._windows]
        outside = [each for each in windows if each["value"] < each["low"] or each["value"] > each["high"]]
        broken = say("furnace.broken_windows", windows=outside)
        titles = result.rows.columns.tolist()
        horizons = [dict(zip(titles, row, strict=True)) for row in result.rows.to_numpy(object)]
        columns: dict[str, Any] = {name: [row[name] for row in horizons] for name in FIGURES} | {
            "unfamiliar": result.unfamiliar,
            "issued_at": model.time.tz_convert(self._plant.zone),
            "reasons": reasons,
            "broken_windows": broken,
            "similar_cases": ", ".join(self._plant.local(hour.time) for hour in result.similar),
            "data_age_h": age_h,
        }
        for name, value in settings.items():
            columns |= {name: value, f"now_{name}": model.present[name], f"usual_{name}": model.practice[name].usual}

        ahead = next(row for row in horizons if row["horizon_h"] == HEADLINE_HORIZON_H)
        start = say("furnace.starts_from", time=self._clock.date_time(model.time), age_h=age_h)
        verdict = refusal or say("furnace.what_if", controls=controls, ahead=ahead)
        attention = [
            Item(Concern.ACT, say("furnace.beyond_limit", signal=self.unit.measured[name], value=value))
            for name, value in settings.items()
            if (limit := self.unit.limits.get(name)) and np.clip(value, limit.low, limit.high) != value
        ]
        attention += [Item(Concern.WATCH, say("furnace.outside_windows", broken=broken))] if outside else []
        tables = {"Settings": _settings_table(controls)}
        if not refusal:
            tables["Forecast"] = self._forecast_table(horizons, reasons)
            tables["Similar past hours"] = self._similar_table(result.similar)
        notes, tiles = [say("furnace.what_if_caveat")], [] if refusal else _tiles(ahead)
        return Answer(f"{verdict} {start}", pd.DataFrame(columns), tables, notes, tiles, attention)

    def _settings(self, plans: Plans) -> dict[str, float]:
        if len(plans.values) != 1:
            raise InputError(f"A furnace takes one setting at a time, and the file has {len(plans.values)} rows.")
        given = zip(plans.values.columns, plans.values.to_numpy(object)[0], strict=True)
        settings = {str(name): value for name, value in given if pd.notna(value)}
        self.model.check(settings | plans.changes)
        present = self.model.present
        return settings | {name: settings.get(name, present[name]) + change for name, change in plans.changes.items()}

    def _forecast_table(self, horizons: list[dict[Any, Any]], reasons: list[str]) -> pd.DataFrame:
        rows = []
        for horizon, why in zip(horizons, reasons, strict=True):
            cells = [cell for cell in forecast_row(horizon, self._clock).items() if cell[0] != "Band"]
            cells.insert(2, ("Without the change", figure(horizon["unchanged"], 4)))
            rows.append(dict(cells, Why=why))
        return pd.DataFrame(rows, dtype=object)

    def _similar_table(self, hours: list[SimilarHour]) -> pd.DataFrame:
        rows = [
            {
                "Hour": self._plant.local(hour.time),
                **{with_unit(self.unit.measured[name]): plain(value, 4) for name, value in hour.settings.items()},
                "Index": figure(hour.permeability, 4),
                "Index 4 h later": figure(hour.permeability_after_4_h, 4),
                "Stayed in band": "yes" if hour.stayed_in_band else "no",
            }
            for hour in hours
        ]
        return pd.DataFrame(rows, dtype=object)


def _settings_table(controls: list[dict[str, Any]]) -> pd.DataFrame:
    rows = [
        {"Control": with_unit(each["signal"]), "Set to": plain(each["value"], 4), "Now": plain(each["now"], 4)}
        | {"Usual": plain(each["usual"], 4), "Range seen": between(each["low"], each["high"])}
        for each in controls
    ]
    return pd.DataFrame(rows, dtype=object)


def _tiles(ahead: dict[Any, Any]) -> list[Tile]:
    interval, band = between(ahead["lower"], ahead["upper"], 4), between(ahead["band_low"], ahead["band_high"], 4)
    return [
        Tile(f"Index in {ahead['horizon_h']} h", figure(ahead["predicted"], 4), f"90% within {interval}"),
        Tile("Chance in band", chance(ahead["chance_in_band"]), f"band {band}"),
        Tile("Index with no change", figure(ahead["unchanged"], 4)),
    ]
