"""The shift report. Page one is enough for a handover; the evidence follows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from reports.accuracy import Outcomes
from reports.charts.errors import error_distribution
from reports.data_problems import find_problems
from reports.document import Beside, Blocks, Chart, Report, Section, Summary, Table
from reports.front_page import FrontPage
from reports.log import Log
from reports.occasion import Occasion
from reports.pdf import render_pdf
from reports.windows import windows_in_force
from templates.sentences import say
from templates.wording import clipped


class UnitShift(ABC):
    """One unit's part of the report."""

    def __init__(self, occasion: Occasion, trail: Log) -> None:
        """`trail` ends with the shift, and begins well before it."""
        self.period, self.clock, self.name = occasion.period, occasion.clock, clipped(trail.unit.name, 30)
        self.log = trail.during(self.period.start, self.period.end)
        self.windows = windows_in_force(occasion.connection, trail.unit, self.period.start)
        self.checks = self.log.adherence(self.windows)
        self.problems = find_problems(occasion.connection, self.log, occasion.as_of)

    @abstractmethod
    def summary(self) -> Summary:
        """Returns what page one says about the unit."""

    @abstractmethod
    def evidence(self) -> Blocks:
        """Returns the unit's own section."""

    @abstractmethod
    def errors(self) -> Blocks:
        """Returns the errors of a trailing period that is long enough to mean something."""

    def _error_blocks(self, table: Table, outcomes: Outcomes, of_shift: Outcomes) -> Blocks:
        """The table, with the shift's own error in its note, and the errors' distribution."""
        own = say("shift.own_error", outcomes=of_shift) if 0 < len(of_shift.rows) < len(outcomes.rows) else ""
        yield replace(table, title=f"{self.name}: {table.title}", note=f"{table.note} {own}")
        if outcomes.enough:
            yield error_distribution(replace(outcomes, subject=f"{self.name}, {outcomes.subject.lower()}"), 26)


def shift_report(occasion: Occasion, shifts: Sequence[UnitShift]) -> Report:
    """Returns the report of these units."""
    clock, period = occasion.clock, occasion.period
    front, sections = FrontPage([shift.summary() for shift in shifts], occasion.plant.simulated), []
    for shift, summary in zip(shifts, front.summaries, strict=True):
        blocks = [block for block in (front.displaced_chart(summary), *shift.evidence()) if block]
        sections.append(Section(f"{clipped(summary.unit, 60)} in detail", blocks))
    errors = [block for shift in shifts for block in shift.errors()]
    charts = Beside([block for block in errors if isinstance(block, Chart)])
    blocks = [block for block in (*errors, charts) if block and not isinstance(block, Chart)]
    sections += [Section("How far to trust the predictions", blocks)] if blocks else []
    pdf = render_pdf(
        "shift.html",
        most_pages=1 + len(shifts) if front.roomy else inf,
        occasion=occasion,
        kinds={shift.log.unit.kind for shift in shifts},
        title=f"Shift report: {clipped(period.name, 20)}, {clock.date(period.start)}",
        subtitle=f"{clock.day_time(period.start)} to {clock.day_time(period.end)} ({period.hours:g} h)",
        front=front,
        sections=sections,
    )
    return front.report(pdf)
