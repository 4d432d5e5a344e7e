"""What the reports read, through the public views, so that SQL users can repeat every figure."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db.frames import read_frame


def forecasts(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """Issued in (after, until], each once. The view's `actual` is left out, since it holds later corrections."""
    return read_frame(
        connection,
        """select issued_at, target_time, horizon_h, predicted, lower, upper, baseline, band_low, band_high,
                  chance_low, chance_high, origin
           from tuyere.permeability_predictions
           where furnace = :unit and issued_at > :after and issued_at <= :until and preferred
           order by issued_at, horizon_h""",
        unit=unit,
        after=after,
        until=until,
    ).astype({"horizon_h": int})


def warnings(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """Issued in (after, until], each once."""
    return read_frame(
        connection,
        """select issued_at, kind, chance, message, origin from tuyere.warnings
           where furnace = :unit and issued_at > :after and issued_at <= :until and preferred
           order by issued_at, kind""",
        unit=unit,
        after=after,
        until=until,
    )


def heat_predictions(connection: Connection, unit: str, heat_ids: list[str]) -> pd.DataFrame:
    """At most one row a heat. Chosen by number, because a tap time can be corrected after the prediction."""
    return read_frame(
        connection,
        """select heat_id, regime, predicted_ppm, lower_ppm, upper_ppm, baseline_ppm, chance_over_limit,
                  unfamiliar, origin
           from tuyere.phosphorus_predictions where converter = :unit and heat_id = any(:ids) and preferred""",
        unit=unit,
        ids=heat_ids,
    ).astype({"heat_id": str})


def heat_contributions(connection: Connection, unit: str, heat_ids: list[str]) -> pd.DataFrame:
    """The SHAP values of these heats' predictions, of either origin, the largest first."""
    return read_frame(
        connection,
        """select heat_id, origin, signal, shap from tuyere.shap_values
           where unit = :unit and heat_id = any(:ids) order by shap desc""",
        unit=unit,
        ids=heat_ids,
    )


def data_problems(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """The latest entry of each problem that imports, pulls and checks recorded in (after, until], newest first."""
    return read_frame(
        connection,
        """select * from (
               select distinct on (source, signal, problem) found_at, source, signal, problem, count, since, detail
               from tuyere.data_quality where unit = :unit and found_at > :after and found_at <= :until
               order by source, signal, problem, found_at desc) latest
           order by found_at desc, count desc, signal, problem""",
        unit=unit,
        after=after,
        until=until,
    )


def model_decisions(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """Taken in (after, until], oldest first. `searched` marks a model whose own search chose its recipe."""
    return read_frame(
        connection,
        """select d.decided_at, d.model_id, d.action, d.reason, m.summary, m.search_reason,
                  m.search_model_id = m.model_id as searched
           from tuyere.model_decisions d join tuyere.models m using (model_id)
           where d.unit = :unit and d.decided_at > :after and d.decided_at <= :until
           order by d.decided_at, d.model_id""",
        unit=unit,
        after=after,
        until=until,
    ).astype({"searched": bool})
