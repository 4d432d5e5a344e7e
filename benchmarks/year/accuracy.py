"""The year's errors, before and after the lasting change of level."""

from datetime import timedelta

import pandas as pd

from benchmarks.year.calendar import START, Calendar
from models.common.contracts import Model
from models.common.metrics import score
from tasks.history import load_history
from tasks.site import Site
from tasks.units import kind_of

PERIODS = ("before", "first week", "later")
SEGMENTS = ("1 h", "4 h", "8 h", "all")


def by_period(site: Site, first_models: dict[str, Model], calendar: Calendar) -> pd.DataFrame:
    """Returns the stored predictions' errors beside those of version 0.1's model, on the same rows.

    That model is never retrained, but its lags and lab corrections still follow the plant.
    """
    changed_at, rows = calendar.time_of("new level"), []
    edges = pd.DatetimeIndex([changed_at, changed_at + timedelta(days=7)])
    for unit in site.units():
        kind = kind_of(unit)
        with site.engine.connect() as connection:
            history = load_history(connection, kind, START - kind.lookback, site.now)
            served = kind.scored(connection, START).dropna(subset=["actual", "baseline"])
        first = kind.predict(first_models[unit.name], history, START).rows
        if kind.headline_segment == "all":
            served, first = served.assign(segment="all"), first.assign(segment="all")
        both = served.merge(first[["time", "segment"]].assign(frozen=first["predicted"]))
        both = both[both["segment"].isin(SEGMENTS)]
        for (segment, period), part in both.groupby(["segment", edges.searchsorted(both["time"], side="right")]):
            scores = score(part["actual"], part["predicted"], interval=(part["lower"], part["upper"]))
            rivals = {"never retrained": part["frozen"], "naive": part["baseline"]}
            rows.append(
                {"unit": unit.name, "segment": segment, "period": PERIODS[period], "rows": scores.rows}
                | {"served": scores.rmse}
                | {name: score(part["actual"], predicted).rmse for name, predicted in rivals.items()}
                | {"bias": (part["predicted"] - part["actual"]).mean(), "coverage": scores.coverage}
            )
    return pd.DataFrame(rows)
