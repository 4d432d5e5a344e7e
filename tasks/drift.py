"""Measures the drift of a unit's inputs and of its stored predictions' errors."""

from datetime import timedelta

import pandas as pd
from sqlalchemy import Connection

from models.common.drift import DriftTest, error_drift, measure_drift
from tasks.site import Site
from tasks.units import AnyKind
from templates.sentences import say

RECENT = timedelta(days=7)
ERROR_REFERENCE = timedelta(days=90)


def measure_all_drift(connection: Connection, site: Site, kind: AnyKind, signals: pd.DataFrame) -> pd.DataFrame:
    """Returns the rows of the table `drift`: one for each input and, in the present, one for the errors."""
    tests = []
    if not signals.empty:
        latest = signals.index[-1]
        tests = measure_drift(signals, latest - RECENT)
        if site.is_present:
            scored = kind.watched(kind.scored(connection, latest - ERROR_REFERENCE)).set_index("time")
            tests.append(error_drift(scored["predicted"] - scored["actual"], latest - RECENT))
    return drift_table(tests)


def drift_table(tests: list[DriftTest]) -> pd.DataFrame:
    """Returns the tests as they are stored, each with its sentence."""
    rows = [(test.signal, test.status, test.shift, test.limit, say("models.drift", test=test)) for test in tests]
    return pd.DataFrame(rows, columns=["signal", "status", "shift", "limit", "detail"])
