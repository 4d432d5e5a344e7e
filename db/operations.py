"""What the service has done. Catching up and `status` read this, never the scheduler."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, text

from db.latest import END_OF_TIME as END_OF_TIME
from db.latest import latest_time as latest_time


@dataclass(frozen=True)
class Outcome:
    step: str
    unit: str
    finished_at: datetime
    error: str | None
    failing_since: datetime | None


def record_outcome(connection: Connection, step: str, unit: str, error: str | None, now: datetime) -> Outcome:
    statement = """insert into step_outcomes values (:step, :unit, :now, :error, :since)
                   on conflict (step, unit) do update set finished_at = excluded.finished_at, error = excluded.error,
                       failing_since = case when excluded.error is not null
                                       then coalesce(step_outcomes.failing_since, excluded.failing_since) end
                   returning *"""
    values = {"step": step, "unit": unit, "now": now, "error": error, "since": now if error else None}
    return Outcome(*connection.execute(text(statement), values).one())


def outcomes(connection: Connection) -> list[Outcome]:
    return [Outcome(*row) for row in connection.execute(text("select * from step_outcomes order by step, unit"))]


def record_report(
    connection: Connection, kind: str, period_end: datetime, path: str, verdict: str, now: datetime
) -> bool:
    """Says whether this is the period's first report."""
    statement = "insert into issued_reports values (:kind, :end, :now, :path, :verdict) on conflict do nothing"
    values = {"kind": kind, "end": period_end, "now": now, "path": path, "verdict": verdict}
    return bool(connection.execute(text(statement), values).rowcount)


def reported_periods(connection: Connection, kind: str) -> dict[datetime, datetime]:
    """When each period's first report was issued, by the period's end."""
    query = text("select period_end, issued_at from issued_reports where kind = :kind")
    return {row.period_end: row.issued_at for row in connection.execute(query, {"kind": kind})}
