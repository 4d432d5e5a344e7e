"""What the service has done. Catching up and `status` read this, never the scheduler."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.postgresql import insert

from db.tables import issued_reports, step_outcomes


@dataclass(frozen=True)
class Outcome:
    step: str
    unit: str
    finished_at: datetime
    error: str | None
    failing_since: datetime | None


def record_outcome(connection: Connection, step: str, unit: str, error: str | None, now: datetime) -> Outcome:
    """Stores how a step went, and returns that with the start of its present run of failures."""
    row = {"step": step, "unit": unit, "finished_at": now, "error": error}
    statement = insert(step_outcomes).values(**row, failing_since=now if error else None)
    since = func.coalesce(step_outcomes.c.failing_since, now) if error else None
    statement = statement.on_conflict_do_update("step_outcomes_pkey", set_={**row, "failing_since": since})
    return Outcome(**connection.execute(statement.returning(step_outcomes)).mappings().one())


def outcomes(connection: Connection) -> list[Outcome]:
    """Returns the latest outcome of every step and unit."""
    query = select(step_outcomes).order_by(step_outcomes.c.step, step_outcomes.c.unit)
    return [Outcome(**row) for row in connection.execute(query).mappings()]


def last_finished(connection: Connection, step: str) -> datetime | None:
    """Returns when the step last ended, however it went, or None if it never ran."""
    return max((outcome.finished_at for outcome in outcomes(connection) if outcome.step == step), default=None)


def record_report(
    connection: Connection, kind: str, period_end: datetime, path: str, verdict: str, now: datetime
) -> None:
    """Notes that the period's report went to its recipients, unless an earlier one did."""
    row = insert(issued_reports).values(kind=kind, period_end=period_end, issued_at=now, path=path, verdict=verdict)
    connection.execute(row.on_conflict_do_nothing())


def reported_periods(connection: Connection, kind: str) -> dict[datetime, datetime]:
    """Returns when each period's first report was issued, by the period's end."""
    rows = connection.execute(select(issued_reports).where(issued_reports.c.kind == kind))
    return {row.period_end: row.issued_at for row in rows}


def sent_verdicts(connection: Connection) -> dict[str, str]:
    """Returns the verdict of each report that went to its recipients, by the name of its file."""
    return {row.path.rpartition("/")[2]: row.verdict for row in connection.execute(select(issued_reports))}
