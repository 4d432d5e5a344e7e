"""The monthly report: one page of summary, the engineers' pages, and the models as an appendix."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import Connection

from plant.config import Converter, Furnace, Plant
from plant.shifts import Period, last_month
from reports.document import Report, Section
from reports.front_page import FrontPage
from reports.monthly.converter import ConverterMonth
from reports.monthly.furnace import FurnaceMonth
from reports.pdf import render_pdf
from templates.wording import Clock, clipped


def monthly_report(
    connection: Connection, plant: Plant, units: Sequence[Furnace | Converter], period: Period, as_of: datetime
) -> Report:
    """Only reads the database, and shows nothing that became known after `as_of`."""
    clock, before = Clock(plant.zone), last_month(plant, period.start)
    months = [
        FurnaceMonth(connection, unit, period, before, as_of, clock)
        if isinstance(unit, Furnace)
        else ConverterMonth(connection, unit, period, before, as_of, clock)
        for unit in units
    ]
    front = FrontPage([month.summary() for month in months], plant.simulated)
    running, trust, appendix = [], [], []
    for month, summary in zip(months, front.summaries, strict=True):
        name = clipped(summary.unit, 40)
        running += [
            Section(f"{name}: how it ran", [*front.displaced_chart(summary), *month.running()]),
            Section(f"{name}: operating windows", month.advice()),
        ]
        trust += [
            Section(f"{name}: accuracy", month.accuracy()),
            Section(f"{name}: data quality, drift and model changes", month.upkeep()),
        ]
        appendix += [
            Section(f"{name}: how the model was chosen", month.choice()),
            Section(f"{name}: what drives the predictions", month.drivers()),
        ]
    parts = {"Operation": running, "How far to trust the figures": trust, "Appendix: the models": appendix}
    pdf = render_pdf(
        "monthly.html",
        plant=plant,
        title=f"Monthly report: {period.name}",
        subtitle=f"against {before.name}, as known at {clock.date_time(as_of)}",
        front=front,
        kinds={unit.kind for unit in units},
        parts={title: [section for section in sections if section.blocks] for title, sections in parts.items()},
    )
    return front.report(pdf)
