"""The heats of one month with all that is worked out from their neighbours, loaded once for any number of questions."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db import heat_predictions, registry
from db.charges import advised_heats
from models.common.contracts import INSTANT, Floats, Model, Positions
from models.phosphorus import system
from models.phosphorus.features import BALANCE_FEATURES, heat_features, recorded_signals
from models.phosphorus.limits import FLAG_CHANCE
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import TYPICAL_OF_LAST
from models.phosphorus.serving.suspects import suspect_values
from plant.config import Converter
from plant.errors import UnloadableModel
from reports.converter.log import read_heat_log
from tasks.heat_words import worded
from tasks.serving import open_model
from tasks.site import Site
from tasks.units import kind_of

BEFORE, AFTER = system.LOOKBACK, timedelta(days=61)
"""The heats this near a month's start give its usual values and like heats, so no old heat meets today's practice."""

type Row = dict[Any, Any]


def month_of(moment: datetime) -> datetime:
    """Returns the start of the month, in UTC, whose book holds a heat tapped at this moment."""
    return pd.Timestamp(moment).tz_convert("UTC").normalize().replace(day=1)


class HeatBook:
    """Heats are addressed by their place. It needs no model, and never waits for a refit."""

    def __init__(self, connection: Connection, site: Site, unit: Converter, month: datetime) -> None:
        self.unit, self.month = unit, month
        self._log = read_heat_log(
            connection, unit, month - BEFORE, min(month + AFTER, site.as_of + INSTANT), site.as_of
        )
        history, inputs = self._log.history, self._log.history.inputs
        self.places = {key: place for place, key in enumerate(inputs["heat_id"].tolist())}
        self.record = registry.model_known_at(connection, unit.name, site.as_of)
        self._model: Model | None = None
        with suppress(UnloadableModel):
            self._model = open_model(connection, kind_of(unit), self.record) if self.record else None
        self.planner = Planner.of(self._model, history, unit) if self._model else None

        values = inputs[recorded_signals(inputs, unit)]
        values = values.join(
            heat_features(inputs, unit).filter([name for name in BALANCE_FEATURES if name not in values])
        )
        self.names, self.values = values.columns.tolist(), values.to_numpy(float)
        self.suspects = self.planner.suspects if self.planner else suspect_values(inputs, unit)
        self._sound = values.where(self.suspects.reindex(columns=values.columns).isna()).to_numpy(float)
        self._grades = pd.factorize(inputs["grade"])[0]
        self.categories: dict[Any, Row] = history.categories.to_dict("index")
        charges = advised_heats(connection, unit, inputs["heat_id"][inputs["tapped_at"] >= month].tolist())
        self.charges: dict[str, Row] = {row["heat_id"]: row for row in charges.to_dict("records")}

    def row(self, place: int) -> Row:
        """Returns the heat's row of the heat log. One without a stored prediction gets the serving model's."""
        row: Row = self._log.all_heats.iloc[place].to_dict()
        if row["origin"] or not self._model:
            return row
        made = self._predicted_now[row["heat_id"]]
        reasons, flagged = worded([made["reasons"]], self.unit)[0], made["chance_over_limit"] >= FLAG_CHANCE
        return row | made | {"reasons": reasons, "flagged": flagged}

    @cached_property
    def _predicted_now(self) -> dict[str, Row]:
        assert self._model is not None
        # The model's residuals are all later than a heat that it trained on, and still tell its errors best.
        state = self._model.state
        residuals = state["residuals"] | {"known_at_s": [0] * len(state["residuals"]["scaled"])}
        model = replace(self._model, state=state | {"residuals": residuals})
        heats = self._log.history.known_before(self.month + timedelta(days=31))
        rows = system.predict(model, heats, self.unit, self.month).rows.rename(columns=heat_predictions.STORED_NAMES)
        return {row["heat_id"]: row for row in rows.to_dict("records")}

    def usual(self, place: int) -> tuple[int, Floats]:
        """Returns how many heats of the grade count, and rows of their first decile, median and ninth decile."""
        alike = np.flatnonzero(self._grades == self._grades[place])
        alike = alike[np.argsort(np.abs(alike - place), kind="stable")[:TYPICAL_OF_LAST]]
        return len(alike), pd.DataFrame(self._sound[alike]).quantile([0.1, 0.5, 0.9]).to_numpy(float)

    def like(self, place: int) -> Positions:
        """Returns the places of the analysed heats that are most like this one. It needs a model."""
        assert self.planner is not None
        own = self.planner.predictor.prepare(self.planner.history.cases(np.array([place])))
        return np.asarray(self.planner.nearest(own, ~own.cleaned.blank, other_than=place)[0])

    def was_trained_on(self, place: int, row: Row) -> bool:
        """Returns whether the serving model saw the heat's result."""
        record, planner = self.record, self.planner
        if record is None or planner is None or not record.trained_from <= row["tapped_at"] <= record.trained_until:
            return False
        return bool(planner.history.trainable[place] and row["lab_at"] <= record.known_until)
