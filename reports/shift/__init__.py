"""The shift report. Page one is enough for a handover; the evidence follows."""

from collections.abc import Sequence
from datetime import datetime
from math import inf

from sqlalchemy import Connection

from plant.config import Converter, Furnace, Plant
from plant.shifts import Period
from reports.document import Report, Section
from reports.front_page import FrontPage
from reports.pdf import render_pdf
from reports.shift.converter import ConverterShift
from reports.shift.furnace import FurnaceShift
from templates.wording import Clock, clipped


def shift_report(
    connection: Connection, plant: Plant, units: Sequence[Furnace | Converter], period: Period, as_of: datetime
) -> Report:
    """Only reads the database, and shows nothing that became known after `as_of`."""
    clock = Clock(plant.zone)
    shifts = [
        FurnaceShift(connection, unit, period, as_of, clock)
        if isinstance(unit, Furnace)
        else ConverterShift(connection, unit, period, as_of, clock)
        for unit in units
    ]
    front = FrontPage([shift.summary() for shift in shifts], plant.simulated)
    sections = [
        Section(f"{clipped(summary.unit, 60)} in detail", [*front.displaced_chart(summary), *shift.evidence()])
        for shift, summary in zip(shifts, front.summaries, strict=True)
    ]
    pdf = render_pdf(
        "shift.html",
        most_pages=1 + len(units) if front.roomy else inf,
        plant=plant,
        kinds={unit.kind for unit in units},
        title=f"Shift report: {clipped(period.name, 20)}, {clock.date(period.start)}",
        subtitle=(
            f"{clock.day_time(period.start)} to {clock.day_time(period.end)} ({period.hours:g} h), "
            f"as known at {clock.date_time(as_of)}"
        ),
        front=front,
        sections=sections,
    )
    return front.report(pdf)
