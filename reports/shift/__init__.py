"""The shift report. Page one is enough for a handover; the evidence follows."""

from collections.abc import Sequence
from math import inf
from typing import Protocol

from reports.document import Block, Report, Section, Summary
from reports.front_page import FrontPage
from reports.log import Log
from reports.occasion import Occasion
from reports.pdf import render_pdf
from templates.wording import clipped

ROWS_BESIDE_CHARTS = 22
"""A section with no more table rows than this fits on a page of its own."""


class UnitShift(Protocol):
    @property
    def log(self) -> Log: ...

    def summary(self) -> Summary:
        """Returns what page one says about the unit."""

    def evidence(self) -> list[Block]:
        """Returns the unit's own page."""


def shift_report(occasion: Occasion, shifts: Sequence[UnitShift]) -> Report:
    """Returns the report of these units."""
    clock, period = occasion.clock, occasion.period
    front = FrontPage([shift.summary() for shift in shifts], occasion.plant.simulated)
    sections = [
        Section(f"{clipped(summary.unit, 60)} in detail", [*front.displaced_chart(summary), *shift.evidence()])
        for shift, summary in zip(shifts, front.summaries, strict=True)
    ]
    pdf = render_pdf(
        "shift.html",
        most_pages=1 + len(shifts) if front.roomy else inf,
        occasion=occasion,
        kinds={shift.log.unit.kind for shift in shifts},
        title=f"Shift report: {clipped(period.name, 20)}, {clock.date(period.start)}",
        subtitle=f"{clock.day_time(period.start)} to {clock.day_time(period.end)} ({period.hours:g} h)",
        front=front,
        sections=sections,
        page_each=len(sections) == 2 and sections[-1].table_rows <= ROWS_BESIDE_CHARTS,
    )
    return front.report(pdf)
