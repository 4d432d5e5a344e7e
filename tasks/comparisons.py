"""Compares crews, vessels, lances and shifts, and gathers a month's trials and comparisons for its report."""

from dataclasses import asdict, replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.latest import latest_time
from models.advice.comparisons import compare_groups
from models.advice.observations import Observations
from plant.catalogue import CONVERTER_CATEGORIES
from plant.config import Plant, Unit
from plant.errors import InputError
from plant.identity import folded
from plant.shifts import plant_time, shifts_ending
from reports.document import Text
from reports.occasion import Occasion
from reports.trials import Studies, Wording, comparison_blocks, trial_blocks, trial_item
from tasks.answers import Answer
from tasks.site import Site
from tasks.trials import COLUMNS, judged_trials, observe, require_rows
from tasks.units import AnyKind, kind_of
from templates.wording import listed

SHIFT = "shift"
REPORTED = timedelta(days=92)
"""A month is too short to tell crews apart, so its report compares the quarter that ends with it."""


def compare(
    site: Site, unit: Unit, by: str, start: str | datetime | None = None, end: str | datetime | None = None
) -> Answer:
    """Returns each group against the whole, by default over the unit's training window."""
    zone = site.plant.zone
    last = min(plant_time(end, zone), site.as_of) if end else site.as_of
    with site.engine.connect() as connection:
        latest = latest_time(connection, unit, last) or last
        first = plant_time(start, zone) if start else latest - timedelta(days=unit.training_days)
        observations, words = _grouped(connection, site.plant, kind_of(unit), first, last, site.as_of)
        what = f"{words.noun}s {f'from {site.plant.local(first)} ' if start else ''}up to {site.plant.local(last)}"
        require_rows(connection, site, unit, not observations.keys.empty, what)
    known = [str(name) for name in observations.categories]
    chosen = next((name for name in known if folded(by) in (folded(name), folded(_label(unit, name)))), None)
    if chosen is None:
        raise InputError(f"{unit.name} records no {by!r} in this period. It can be compared by {listed(known, 20)}.")
    comparison, name = compare_groups(observations, chosen), _label(unit, chosen)
    rows = [
        {"group": group, **asdict(change), "effect_unit": words.unit_of(change.outcome), "verdict": str(change.verdict)}
        for group, changes in comparison.changes.items()
        for change in changes
    ]
    return Answer(
        words.comparison_verdict(comparison, name, observations.outcomes[0].name),
        pd.DataFrame(rows, columns=["group", *COLUMNS]),
        {"Differences from the whole": words.comparison_table(comparison, name)} if rows else {},
        [words.comparison_note(comparison.too_small, observations.keys["time"])],
    )


def month_studies(occasion: Occasion, kind: AnyKind) -> Studies:
    """Returns the trials that ran in the month, and the comparisons of the quarter that ends with it."""
    connection, plant, period, as_of = occasion.connection, occasion.plant, occasion.period, occasion.as_of
    studies = Studies()
    if not latest_time(connection, kind.unit, period.end):
        return studies
    if trials := [each for each in kind.unit.trials if each.start < period.end and (each.end or as_of) > period.start]:
        words, judgements = judged_trials(connection, plant, kind, trials, as_of)
        for trial, judgement in judgements.items():
            studies.items.append(trial_item(words, trial, judgement))
            studies.trials.extend(trial_blocks(words, trial, judgement, as_of))
    observations, words = _grouped(connection, plant, kind, period.end - REPORTED, period.end, as_of)
    for by in map(str, observations.categories):
        if (comparison := compare_groups(observations, by)).changes:
            studies.comparisons.extend(
                comparison_blocks(words, comparison, _label(kind.unit, by), observations.outcomes[0].name)
            )
    if studies.comparisons:
        studies.comparisons.append(Text(words.comparison_note([], observations.keys["time"])))
    return studies


def _grouped(
    connection: Connection, plant: Plant, kind: AnyKind, first: datetime, last: datetime, as_of: datetime
) -> tuple[Observations, Wording]:
    """The rows of a period, with the categories that are recorded in it, and each row's shift."""
    observations, words = observe(connection, plant, kind, first, last, as_of)
    times, categories = observations.keys["time"], observations.categories.reindex(observations.keys.index)
    categories = categories.loc[:, (categories != "").any()]
    if len(times) and SHIFT not in categories:
        shifts = shifts_ending(plant, times.min(), times.max() + timedelta(days=2))
        ends = pd.DatetimeIndex([shift.end for shift in shifts])
        categories = categories.assign(
            shift=np.array([shift.name for shift in shifts])[ends.searchsorted(times, "right")]
        )
    return replace(observations, categories=categories), words


def _label(unit: Unit, category: str) -> str:
    source = unit.signals.get(category)
    return (source and source.label) or CONVERTER_CATEGORIES.get(category, category.capitalize())
