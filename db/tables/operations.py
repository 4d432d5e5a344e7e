"""The tables of the service's own work: reports issued, email, and how each step last went."""

from sqlalchemy import Integer, LargeBinary, Text

from db.tables import Time, declare

issued_reports = declare("issued_reports", kind=Text, period_end=Time, issued_at=Time, path=Text, verdict=Text)
messages = declare(
    "messages",
    key=Text,
    kind=Text,
    created_at=Time,
    subject=Text,
    body=Text,
    attachment_name=Text,
    attachment=LargeBinary,
)
deliveries = declare(
    "deliveries", message_key=Text, recipient=Text, status=Text, attempts=Integer, last_attempt_at=Time, detail=Text
)
step_outcomes = declare("step_outcomes", step=Text, unit=Text, finished_at=Time, error=Text, failing_since=Time)
