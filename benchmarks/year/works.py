"""The simulated works of the year: its tables, its mail server and what goes down when.

The year holds both clock changes, a reline in March, and the slow drift of the simulator's raw materials.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from typing import Any

from sqlalchemy import Engine, text

from plant import clock
from simulator.converter import simulate_converter
from simulator.furnace import simulate_furnace
from simulator.plant_file import PLANT_FILE

START = datetime(2025, 1, 1, 12, tzinfo=UTC)
# A short training window and two shifts a day bring the run down to about two hours.
TRAINING_DAYS = 90
WINDOW = f"training_days = {TRAINING_DAYS}"
PLANT = (
    PLANT_FILE.replace('Early = "06:00", Late = "14:00", Night = "22:00"', 'Day = "06:00", Night = "18:00"')
    .replace("[furnaces.BF1]", f'[furnaces.BF1]\ntable = "works.furnace"\n{WINDOW}')
    .replace("[converters.BOF1]", f'[converters.BOF1]\ntable = "works.heats"\nlab_table = "works.lab"\n{WINDOW}')
    + '[email]\nadministrators = ["admin@example.com"]\nrecipients = [{ address = "control@example.com" }]\n'
)
OUTAGES = {
    "service": [("2025-01-03 03:00", 48), ("2025-05-31 20:00", 14), ("2025-09-10 09:00", 120)],
    "feed": [("2025-01-06 10:00", 30), ("2025-07-20 00:00", 72)],
    "mail": [("2025-01-08 00:00", 20), ("2025-11-01 00:00", 40)],
}
"""What is down, from when in UTC, for how many hours."""


def outages(what: str) -> list[tuple[datetime, datetime]]:
    starts = [(datetime.fromisoformat(start).replace(tzinfo=UTC), hours) for start, hours in OUTAGES[what]]
    return [(start, start + timedelta(hours=hours)) for start, hours in starts]


def is_down(what: str, moment: datetime) -> bool:
    return any(start <= moment < end for start, end in outages(what))


@dataclass
class Inbox:
    """An aiosmtpd handler."""

    subjects: list[str] = field(default_factory=list)

    async def handle_DATA(self, server: object, session: object, envelope: Any) -> str:
        if is_down("mail", clock.now()):
            return "451 try again later"
        self.subjects.append(str(message_from_bytes(envelope.content, policy=policy.default)["Subject"]))
        return "250 OK"


class Works:
    """The plant's own tables, which get each row when its time comes."""

    def __init__(self, engine: Engine, end: datetime) -> None:
        first = START - timedelta(days=TRAINING_DAYS)
        heats = simulate_converter(first, end)
        self.engine = engine
        self.waiting = {
            ("furnace", "time"): simulate_furnace(first, end).reset_index(),
            ("heats", "tapped_at"): heats.drop(columns=["lab_at", "p_pct"]),
            ("lab", "lab_at"): heats[["heat_id", "lab_at", "p_pct"]].dropna(),
        }
        with engine.begin() as connection:
            connection.execute(text("create schema works"))

    def advance(self, now: datetime) -> None:
        with self.engine.begin() as connection:
            for (table, time), rows in self.waiting.items():
                rows[rows[time] <= now].to_sql(table, connection, schema="works", if_exists="append", index=False)
                self.waiting[table, time] = rows[rows[time] > now]
