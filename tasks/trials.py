"""Judges trials: one that an engineer asks about, and those of the plant file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Literal

import pandas as pd
from sqlalchemy import Connection, select

from db.frames import read_frame
from db.latest import latest_time
from db.tables import trial_outcomes
from db.trials import replace_trials
from plant.catalogue import DERIVED_CONTROLS, PER_TONNE
from plant.config import Plant, Unit
from plant.entries import Trial
from plant.errors import InputError, NotEnoughData
from plant.identity import folded, plain_number
from plant.shifts import plant_time
from tasks.answers import Answer
from tasks.history import load_history
from tasks.site import Site
from tasks.units import AnyKind, kind_of
from templates.wording import listed
lazy from models.advice.observations import Observations
lazy from models.advice.trials.design import trial_rows
lazy from models.advice.trials.judging import Judgement, judge_trial
lazy from reports.trials import Wording

FURNACE_MEMORY = timedelta(days=30)
"""A furnace's state and band need this much history before the first hour that counts."""
SHORTEST_SEQUEL = timedelta(days=60)
"""A trial may be compared with the rows of this long after it, or of three times its length."""
NEVER = datetime(2200, 1, 1, tzinfo=UTC)
COLUMNS = ["outcome", "effect", "effect_low", "effect_high", "rows", "effect_unit", "verdict"]


def observe(
    connection: Connection, plant: Plant, kind: AnyKind, since: datetime, until: datetime, as_of: datetime
) -> tuple[Observations, Wording]:
    """Returns the unit's heats or hours in [since, until), as they were known at `as_of`, and how to word them."""
    history = load_history(connection, kind, since - FURNACE_MEMORY, min(until + timedelta(hours=1), as_of), as_of)
    observations = kind.observations(history)
    observations = observations.take(observations.keys["time"].between(since, until, "left").to_numpy())
    return observations, Wording(plant, kind.unit, "hour" if observations.hourly else "heat")


def _closes_at(start: datetime, end: datetime | None) -> datetime:
    """Later rows take no part in judging a trial."""
    return end + max(3 * (end - start), SHORTEST_SEQUEL) if end else NEVER


def require_rows(connection: Connection, site: Site, unit: Unit, found: bool, what: str) -> None:
    """Raises `NotEnoughData`, with the period that the unit's data covers, unless some rows were `found`."""
    if found:
        return
    if (latest := latest_time(connection, unit, site.as_of)) is None:
        raise NotEnoughData(f"{unit.name} has no data yet.", f"Run `tuyere import {unit.name} FILE…`.")
    kind, early, month = kind_of(unit), latest, timedelta(days=30)
    while earlier := latest_time(connection, unit, early - month):
        early = earlier
    first = kind.raw_signals(kind.load(connection, early - month, early, site.as_of)).index[0]
    period = f"{site.plant.local(first)} to {site.plant.local(latest)}"
    raise NotEnoughData(f"{unit.name} has no {what}. Its data runs from {period}.")


def judged_trials(
    connection: Connection, plant: Plant, kind: AnyKind, trials: Sequence[Trial], as_of: datetime
) -> tuple[Wording, dict[Trial, Judgement]]:
    """Returns the judgement of each of these trials, from what was known at `as_of`."""
    judgements, by_close = dict[Trial, Judgement](), defaultdict(list)
    for trial in trials:
        by_close[close if (close := _closes_at(trial.start, trial.end)) <= as_of else NEVER].append(trial)
    for until, together in by_close.items():
        since = min(trial.start for trial in together) - timedelta(days=kind.unit.training_days)
        observations, words = observe(connection, plant, kind, since, until, as_of)
        judgements |= {trial: _judge(observations, trial, kind.unit) for trial in together}
    return words, {trial: judgements[trial] for trial in trials}


def _judge(observations: Observations, trial: Trial, unit: Unit) -> Judgement:
    # A trial reaches equally far back, whichever others are judged with it.
    recent = (observations.keys["time"] >= trial.start - timedelta(days=unit.training_days)).to_numpy()
    return judge_trial(observations.take(recent), trial, [other for other in unit.trials if other != trial])


def store_trials(connection: Connection, site: Site, kind: AnyKind, *, keep_closed: bool = False) -> None:
    """Brings the view `trials` into line with the plant file and with all that is known now.

    With `keep_closed`, a trial that only a correction of old rows could change is not judged again.
    """
    unit, tables, trials = kind.unit, [], list(kind.unit.trials)
    if trials and keep_closed:
        stored = read_frame(connection, select(trial_outcomes).filter_by(unit=unit.name)).drop(columns="unit")
        judged_at = stored.groupby("name")["judged_at"].min().to_dict()
        due = {each.name for each in trials if judged_at.get(each.name, each.start) < _closes_at(each.start, each.end)}
        tables, trials = [stored[~stored["name"].isin(due)]], [each for each in trials if each.name in due]
    if trials and latest_time(connection, unit):
        words, judgements = judged_trials(connection, site.plant, kind, trials, site.now)
        for trial, judgement in judgements.items():
            rows = _rows(words, judgement).assign(name=trial.name, starts_at=trial.start, ends_at=trial.end)
            lists = {name: pd.Series([list(getattr(trial, name))] * len(rows)) for name in ("grades", "changes")}
            tables.append(rows.assign(**lists, text=list(map(words.outcome, judgement.changes)), judged_at=site.now))
    replace_trials(connection, unit.name, pd.concat(tables, ignore_index=True) if tables else pd.DataFrame())


def trial(
    site: Site,
    unit: Unit,
    start: str | datetime | None = None,
    end: str | datetime | None = None,
    grades: Sequence[str] = (),
    changes: Sequence[str] = (),
    heats: Sequence[str] = (),
    alternate: Literal["odd", "even"] | None = None,
) -> Answer:
    """Returns what changed in a period, or without a `start` in each trial of the plant file."""
    kind = kind_of(unit)
    with site.engine.connect() as connection:
        if start is None:
            if end or grades or changes or heats or alternate or not unit.trials:
                listed_too = "" if unit.trials else f", or list trials for {unit.name} in the plant file"
                raise InputError(f"Say when the trial began{listed_too}.", "Add it as in --from 2025-03-01.")
            return _answer(site, *judged_trials(connection, site.plant, kind, unit.trials, site.as_of))
        first, last = plant_time(start, site.plant.zone), plant_time(end, site.plant.zone) if end else None
        if last and last <= first:
            raise InputError(f"The trial ends at {site.plant.local(last)}, which is not after its start.")
        if heats and alternate:
            raise InputError("Choose the trial's heats either by a list or by alternation, not both.")
        since = first - timedelta(days=unit.training_days)
        observations, words = observe(connection, site.plant, kind, since, _closes_at(first, last), site.as_of)
        if observations.hourly and (grades or heats or alternate):
            raise InputError(f"{unit.name} has no grades or heats. Give only the period and the changes.")
        times = observations.keys["time"]
        what = f"{words.noun}s from {site.plant.local(first)} to {site.plant.local(last or site.as_of)}"
        require_rows(connection, site, unit, bool(times.between(first, last or site.as_of, "left").any()), what)
    signals = [str(name) for name in observations.signals if name not in DERIVED_CONTROLS]
    signals += [name for name in observations.values if name in unit.measured]
    others = [*DERIVED_CONTROLS, *PER_TONNE.values(), *unit.categories]
    asked = Trial(
        name="Trial",
        start=first,
        end=last,
        grades=_chosen(grades, sorted(set(observations.keys["grade"]) - {""}), f"{unit.name} has no grade"),
        changes=_chosen(changes, signals, f"{unit.name} records no signal", others),
        heats=tuple(number.strip() for each in heats for number in each.split(",")),
        alternate=alternate,
    )
    _require_heats(observations, asked)
    return _answer(site, words, {asked: _judge(observations, asked, unit)})


def _chosen(typed: Sequence[str], known: list[str], lacks: str, unlisted: Sequence[str] = ()) -> tuple[str, ...]:
    """The known spelling of each name. Several may be typed as one, with commas."""
    spellings = {folded(name): name for name in (*unlisted, *known)}
    names = [part for text in typed for part in ([text] if folded(text) in spellings else text.split(","))]
    if unknown := [name for name in names if folded(name) not in spellings]:
        raise InputError(f"{lacks} {unknown[0].strip()!r}. It has {listed(known, 40) or 'none'}.")
    return tuple(spellings[folded(name)] for name in names)


def _require_heats(observations: Observations, asked: Trial) -> None:
    _, in_period, took_part = trial_rows(observations.keys, asked)
    period = observations.keys[in_period]
    found = set(observations.keys["number"][took_part].map(plain_number))
    lacking = [number for number in asked.heats if plain_number(number) not in found]
    if lacking or not took_part.any():
        counts = [f"{grade or 'no grade'} ({count})" for grade, count in period["grade"].value_counts().items()]
        raise NotEnoughData(
            f"The period has no {'heat ' + listed(lacking) if lacking else 'such heat'}. Its heats run from "
            f"{period['number'].iloc[0]} to {period['number'].iloc[-1]}, in {listed(counts, 20)}."
        )


def _rows(words: Wording, judgement: Judgement) -> pd.DataFrame:
    rows = pd.DataFrame(map(asdict, judgement.changes)).astype({"verdict": str})
    return rows.assign(effect_unit=rows["outcome"].map(words.unit_of))[COLUMNS].assign(
        rows_needed=judgement.rows_needed
    )


def _answer(site: Site, words: Wording, judgements: dict[Trial, Judgement]) -> Answer:
    named = {each: f"{each.name}. " if each in words.unit.trials else "" for each in judgements}
    rows = pd.concat(
        [_rows(words, judged).assign(trial=each.name) for each, judged in judgements.items()], ignore_index=True
    )
    return Answer(
        "\n".join(named[each] + words.trial_verdict(judged) for each, judged in judgements.items()),
        rows if any(named.values()) else rows.drop(columns="trial"),
        {words.trial_heading(each, site.as_of): words.trial_table(judged) for each, judged in judgements.items()},
        [
            named[each] + note
            for each, judged in judgements.items()
            for note in words.trial_notes(each, judged, site.as_of)
        ],
    )
