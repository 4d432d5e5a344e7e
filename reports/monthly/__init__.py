"""The monthly report: one page of summary, what a manager decides on, the engineers' pages, and the models."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from reports.document import Report, Section
from reports.front_page import FrontPage
from reports.monthly.unit_month import Topic, UnitMonth
from reports.occasion import Occasion
from reports.pdf import render_pdf
from templates.wording import clipped


def monthly_report(occasion: Occasion, months: Sequence[UnitMonth]) -> Report:
    """Returns the report of these units."""
    summaries, pages = [], []
    for month in months:
        summary, studies = month.summary(), month.studies
        summaries.append(replace(summary, attention=[*studies.items, *summary.attention]))
        pages.append(month.sections())
    front = FrontPage(summaries, occasion.plant.simulated)
    parts = defaultdict(list)
    for topic in Topic:
        part, title = topic.value
        for summary, own in zip(front.summaries, pages, strict=True):
            displaced = front.displaced_chart(summary) if topic is Topic.RUNNING else None
            if blocks := [block for block in (displaced, *own.get(topic, [])) if block]:
                heading = f"{clipped(summary.unit, 40)}: {title}"
                parts[part].append(Section(heading, blocks, own_page=topic is Topic.CHARGE_TABLE))
    pdf = render_pdf(
        "monthly.html",
        occasion=occasion,
        title=f"Monthly report: {occasion.period.name}",
        subtitle=f"against {occasion.month_before.name}",
        front=front,
        kinds={month.log.unit.kind for month in months},
        parts=parts,
    )
    return front.report(pdf)
