"""What-ifs for planned heats."""

from functools import cached_property

import numpy as np
import pandas as pd

from db.model_store import load_table
from models.advice.windows.adherence import heat_departures
from models.common.contracts import Floats, Positions
from models.phosphorus.serving.planner import Planner
from models.phosphorus.serving.plans import features_set_by
from models.phosphorus.serving.predictor import Prepared
from models.phosphorus.serving.similar import nearest
from plant.config import Converter
from plant.errors import InputError
from plant.identity import heat_number
from tasks.heat_reasons import worded
from tasks.history import training_history
from tasks.serving import serving_model
from tasks.site import Site
from tasks.units import kind_of

MAX_PLANS = 2000


class HeatPlanning:
    """A converter's model, heats and windows, loaded once for any number of questions."""

    def __init__(self, site: Site, unit: Converter) -> None:
        self.record, model = serving_model(site, kind_of(unit))
        with site.engine.connect() as connection:
            heats = training_history(connection, kind_of(unit), site.as_of)
            self.windows = load_table(connection, "windows", self.record.id)
        # A plan is for the next heat, which an event dated further ahead does not touch.
        self.unit = unit.model_copy(update={"events": tuple(each for each in unit.events if each.at <= site.as_of)})
        self.site, self.planner = site, Planner.of(model, heats, self.unit)

    def tables(self, given: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Returns a row a plan, and the heats like each."""
        plans = self._checked(given)
        planned = self.planner.estimate(plans, explain=True)
        rows = self.planner.state.rows(planned.estimates, planned.spread, plans["grade"], self.unit)
        like = self.like(planned.estimates.heats, plans)
        checks = heat_departures(self.windows, self.planner.complete(plans), rows["segment"], self.unit)
        broken = checks[~checks["inside"]]
        outside = [
            f"{each.label} {each.value:.5g} is outside {each.low:.5g}–{each.high:.5g}" for each in broken.itertuples()
        ]
        names = like["heat_id"] + like["actual_ppm"].map(" ({:.0f} ppm)".format)
        return pd.DataFrame(
            {
                "plan": plans.index + 1,
                **given.filter(["heat_id"]),
                "grade": plans["grade"],
                "regime": rows["segment"],
                **rows[["predicted", "lower", "upper"]].add_suffix("_ppm"),
                "limit_ppm": rows["limit_ppm"],
                "chance_within_limit": 1 - rows["chance_over_limit"],
                "unfamiliar": rows["unfamiliar"],
                "reasons": worded(rows["reasons"], self.unit),
                "broken_windows": _joined(outside, broken["row"], plans.index, "; "),
                "similar_cases": _joined(names.tolist(), like["plan"] - 1, plans.index, ", "),
            }
        ), like

    def like(self, heats: Prepared, plans: pd.DataFrame) -> pd.DataFrame:
        """Returns the analysed heats nearest to each plan: plan, heat_id, tapped_at, grade, actual_ppm and signals."""
        history, learned, given = self.planner.history, self.planner.state.learned, plans.notna()
        rows, past = self._analysed
        stated = features_set_by(given, learned.cleaner.features)
        chosen = rows[nearest(heats.kernel_inputs, stated, past.kernel_inputs, learned)]
        signals = [name for name in plans.columns if name in self.unit.measured]
        table = history.inputs.iloc[chosen.ravel()].reset_index(drop=True)
        return pd.DataFrame(
            {
                **table.reindex(columns=signals),
                "plan": np.repeat(np.arange(len(plans)) + 1, chosen.shape[1]),
                "heat_id": table["heat_id"].map(heat_number).astype(str),
                "tapped_at": table["tapped_at"].dt.tz_convert(self.site.plant.zone),
                "grade": table["grade"],
                "actual_ppm": self._p_ppm[chosen.ravel()],
            }
        )

    @cached_property
    def _p_ppm(self) -> Floats:
        return self.planner.history.p_ppm()

    @cached_property
    def _analysed(self) -> tuple[Positions, Prepared]:
        rows = np.flatnonzero(np.isfinite(self._p_ppm))
        return rows, self.planner.predictor.prepare(self.planner.history.cases(rows))

    def _checked(self, plans: pd.DataFrame) -> pd.DataFrame:
        """Grade and signals alone. An export's ids, times and P are passed over, so that past heats serve as plans."""
        unit, recorded = self.unit, self.planner.state.practice.signals
        if not 0 < len(plans) <= MAX_PLANS:
            raise InputError(f"Give between 1 and {MAX_PLANS} planned heats, not {len(plans)}.")
        checked = plans.reindex(columns=["grade"]).astype("string").fillna("").astype(str)
        for name in (
            plans.dropna(axis=1, how="all").columns.intersection(list(unit.measured)).drop("p_pct", errors="ignore")
        ):
            if name not in recorded:
                raise InputError(
                    f"The model of {unit.name} has no signal {name!r}. Its signals: {', '.join(recorded)}."
                )
            signal, values = unit.measured[name], plans[name].dropna()
            if len(wrong := values[~values.between(*signal.possible)]):
                low, high = signal.possible
                expected = f"a number from {low:g} to {high:g} {signal.unit}".rstrip()
                raise InputError(f"Plan {wrong.index[0] + 1}: {name} is {wrong.iloc[0]:g}, not {expected}.")
            checked[name] = values
        return checked


def _joined(texts: list[str], row: "pd.Series[int]", index: pd.Index, separator: str) -> "pd.Series[str]":
    return pd.Series(texts, dtype=str).groupby(row.to_numpy()).agg(separator.join).reindex(index, fill_value="")
