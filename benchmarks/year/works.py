"""The simulated works of the year: its plant file, its tables and its mail server."""

from dataclasses import dataclass, field
from datetime import datetime
from email import message_from_bytes, policy
from math import isnan, nan
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd
from sqlalchemy import Engine, text

from benchmarks.year.calendar import FIRST_ROW, START, Calendar
from plant import clock
from plant.records import Readings
from simulator.converter import Change, Shop, simulate_converter
from simulator.furnace import INSTRUMENT_NOISE, simulate_furnace
from simulator.plant_file import PLANT_FILE

ZONE = ZoneInfo("Europe/Berlin")
ADMINISTRATOR = "administrator@example.com"
# A short training window, one shift a day and a search every four weeks keep the run within an hour.
CONNECTED = {
    'Early = "06:00", Late = "14:00", Night = "22:00"': 'Day = "14:00"',
    "[furnaces.BF1]": '[furnaces.BF1]\ntable = "works.historian"\ntag_column = "tag"\ntraining_days = 90',
    "[converters.BOF1]": '[converters.BOF1]\ntable = "works.heats"\nlab_table = "works.lab"\ntraining_days = 90',
}
ADDED = f"""
[schedules]
search_every_days = 28

[email]
administrators = ["{ADMINISTRATOR}"]
recipients = [{{ address = "control-room@example.com", reports = ["shift", "monthly", "warning"] }}]
"""
BAND_LOW, LEAST_COAL_T_H, MOST_ARGON_NM3, L485M_LIMIT_PPM = 24.5, 33, 700, 150
EDITED = {
    "[furnaces.BF1]": f"[furnaces.BF1]\nband = {{ low = {BAND_LOW} }}",
    "low = 30, high = 46": f"low = {LEAST_COAL_T_H}, high = 46",
    "low = 40, high = 1100": f"low = 40, high = {MOST_ARGON_NM3}",
    "L485M = { p_max_pct = 0.016": "L485M = { p_max_pct = 0.017",
    "lime_kg = 0.12": "lime_kg = 0.15",
    "miss = 8000": "miss = 6000",
}
TRIAL = """
[[converters.BOF1.trials]]
name = "A fifth less lime on L450M"
start = {start:%Y-%m-%d %H:%M:%S}
end = {end:%Y-%m-%d %H:%M:%S}
grades = ["L450M"]
changes = ["lime_kg"]
"""
# At the new level a coarser burden lowers the pressure drop, P rises for a cause that nobody records, and the shop
# stirs with more nitrogen. The plant file tells of none of it.
DROP_FACTOR, P_FACTOR, NITROGEN_FACTOR = 0.87, 1.25, 2

SCAN_MIN = 20
DEADBANDS = {name: 2 * noise for name, noise in INSTRUMENT_NOISE.items()} | {
    "permeability": 0.2,
    "pressure_drop_kpa": 1.2,
    # Set points, which are then silent for days.
    "stock_level_m": 0.2,
    "coke_rate_kg_t": 5,
}


def plant_file(calendar: Calendar, now: datetime) -> str:
    """Returns the plant file as it stands at that time."""
    content, edits = PLANT_FILE + ADDED, list(CONNECTED.items())
    if now >= (edited_at := calendar.time_of("edit")):
        content += TRIAL.format(start=edited_at.astimezone(ZONE), end=calendar.time_of("trial ends").astimezone(ZONE))
        edits += EDITED.items()
    for old, new in edits:
        assert content.count(old) == 1, old
        content = content.replace(old, new)
    return content


@dataclass(frozen=True)
class Received:
    at: datetime
    recipient: str
    identity: str
    subject: str
    text: str


@dataclass
class Inbox:
    """An aiosmtpd handler."""

    calendar: Calendar
    emails: list[Received] = field(default_factory=list)

    async def handle_DATA(self, server: object, session: object, envelope: Any) -> str:
        if self.calendar.is_down("mail", clock.now()):
            return "451 try again later"
        message = message_from_bytes(envelope.content, policy=policy.default)
        headers = (str(message[name]) for name in ("To", "Message-ID", "Subject"))
        self.emails.append(Received(clock.now(), *headers, message.get_body(("plain",)).get_content()))
        return "250 OK"


class Works:
    """The simulator's truth, and the plant's own tables, which get each row when its time comes."""

    def __init__(self, engine: Engine, calendar: Calendar) -> None:
        self.engine, self.calendar = engine, calendar
        self.scans, self.heats = _scans(calendar), _heats(calendar)
        self.log = _logged_on_change(self.scans, calendar)
        self.delivered_until = FIRST_ROW
        self._tables = {
            ("historian", "time"): self.log,
            ("heats", "tapped_at"): self.heats.drop(columns=["lab_at", "p_pct"]),
            ("lab", "lab_at"): self.heats[["heat_id", "lab_at", "p_pct"]].dropna(),
        }
        with engine.begin() as connection:
            connection.execute(text("create schema works"))
            for (table, time), rows in self._tables.items():
                rows.head(0).to_sql(table, connection, schema="works", index=False)
                connection.execute(text(f"create index on works.{table} ({time})"))

    def advance(self, now: datetime) -> None:
        """Adds the rows up to `now` to the tables, unless the feed is down."""
        if self.calendar.is_down("feed", now):
            return
        with self.engine.begin() as connection:
            for (table, time), rows in self._tables.items():
                new = rows[rows[time].between(self.delivered_until, now, inclusive="right")]
                new.to_sql(table, connection, schema="works", if_exists="append", index=False)
        self.delivered_until = now


def _scans(calendar: Calendar) -> Readings:
    scans = simulate_furnace(FIRST_ROW, calendar.end, step_min=SCAN_MIN).loc[START.replace(minute=1) :]
    later = scans.index > calendar.time_of("new level")
    scans.loc[later, "blast_pressure_kpa"] -= (1 - DROP_FACTOR) * scans["pressure_drop_kpa"]
    scans.loc[later, "pressure_drop_kpa"] *= DROP_FACTOR
    scans.loc[later, "permeability"] /= DROP_FACTOR
    return scans.round(3)


def _logged_on_change(scans: Readings, calendar: Calendar) -> pd.DataFrame:
    """A row for each value that lies a deadband from its tag's last row, and for every tag while the link is down."""
    unlinked = pd.Series(False, scans.index)
    for start, end in calendar.outages("link"):
        unlinked.loc[start:end] = True
    rows, times = [], scans.index.tolist()
    for tag, values in scans.items():
        last = nan
        for time, value, repeats in zip(times, values, unlinked, strict=True):
            if repeats:
                rows.append((time, tag, last))
            elif not isnan(value) and (isnan(last) or abs(value - last) > DEADBANDS[tag]):
                rows.append((time, tag, last := value))
    return pd.DataFrame(rows, columns=["time", "tag", "value"]).sort_values("time", kind="stable")


def _heats(calendar: Calendar) -> pd.DataFrame:
    changes = (
        Change("lime_kg", 0.8, calendar.time_of("edit"), calendar.time_of("trial ends"), ("L450M",)),
        Change("n2_total_nm3", NITROGEN_FACTOR, calendar.time_of("new level"), calendar.end),
    )
    heats = simulate_converter(
        FIRST_ROW, calendar.end, shop=Shop(changes=changes, relined_at=calendar.time_of("reline"))
    )
    heats.loc[heats["tapped_at"] >= calendar.time_of("new level"), "p_pct"] = (P_FACTOR * heats["p_pct"]).round(4)
    # The numbers begin again with that of the fixture's first heat.
    renumbered = heats["tapped_at"] >= calendar.time_of("new numbers")
    heats.loc[renumbered, "heat_id"] = heats["heat_id"].head(renumbered.sum()).to_numpy()
    return heats
