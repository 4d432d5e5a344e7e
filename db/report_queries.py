"""What the reports read, through the public views, so that SQL users can repeat every figure."""

from datetime import datetime

import pandas as pd
from sqlalchemy import Connection

from db.frames import read_frame


def data_problems(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """Returns the latest entry of each problem that was recorded in (after, until], newest first."""
    query = """select * from (
                   select distinct on (source, signal, problem) found_at, source, signal, problem, count, since, detail
                   from tuyere.data_quality where unit = :unit and found_at > :after and found_at <= :until
                   order by source, signal, problem, found_at desc) latest
               order by found_at desc, count desc, signal, problem"""
    return read_frame(connection, query, unit=unit, after=after, until=until)


def model_decisions(connection: Connection, unit: str, after: datetime, until: datetime) -> pd.DataFrame:
    """Returns those of (after, until], oldest first. `searched` marks a model whose own search chose its recipe."""
    query = """select d.decided_at, d.model_id, d.action, d.reason, m.summary, m.search_reason,
                      m.search_model_id = m.model_id as searched
               from tuyere.model_decisions d join tuyere.models m using (model_id)
               where d.unit = :unit and d.decided_at > :after and d.decided_at <= :until
               order by d.decided_at, d.model_id"""
    return read_frame(connection, query, unit=unit, after=after, until=until).astype({"searched": bool})
