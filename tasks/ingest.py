"""Brings data in: from exports, and from the plant's own tables."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection

from db import imports
from db.imports import Import, LastPull
from db.latest import latest_time
from db.observations import Finding, lock_observations, record_quality
from db.stores import START_OF_TIME, store_of
from db.undo import clear_misread, loss_between, snapshot, take_back
from db.versions import PULLED, Arrival, Changes, Doubt
from plant.config import Unit
from plant.identity import heat_number
from plant.records import Batch, Remark, times_of
from plant.sources.options import ReadOptions
from tasks.mail import note_outcome
from tasks.outdated import outdated_imports
from tasks.site import Site, log
from tasks.units import kind_of
from templates.sentences import say
lazy from plant.sources import pulling
lazy from plant.sources.reading import read_exports
lazy from tasks.trials import store_trials
lazy from tasks.undo import forget

TOLERABLE_LOSS = 0.1
"""If a new reading changes no more than this share of any signal, the models serve on until their nightly refit."""


def import_files(site: Site, unit: Unit, paths: Sequence[Path], options: ReadOptions, *, dry_run: bool) -> list[str]:
    """Stores all the files or none, and returns sentences on what was added, changed and set aside."""
    with site.engine.connect() as connection:
        heats_stored = latest_time(connection, unit) is not None
    batch = read_exports(paths, unit, options, heats_stored=heats_stored, now=site.now)
    log.info("%s: %s %s rows", unit.name, "checking" if dry_run else "storing", f"{len(batch.rows):,}")
    with site.engine.connect() as connection, connection.begin() as transaction:
        lock_observations(connection, unit)
        record = _new_import(connection, site, unit, paths, options, batch)
        earlier = imports.list_imports(connection, unit)
        misread = _read_otherwise(record, earlier)
        arrival, before = Arrival(site.now, record.number), snapshot(connection, unit) if misread else None
        batch = store_of(unit).with_present_keys(connection, unit, batch, arrival) if misread else batch
        for other in misread:
            take_back(connection, unit, other, site.now)
            if other.first_at:
                kind_of(unit).derive(connection, other.first_at)
        changes = kind_of(unit).store(connection, batch, arrival)
        remarks = _remarks(batch, changes, ", ".join(record.files))
        lines = _describe(site, unit, changes, remarks, name_source=len(paths) > 1)
        repeats = [other for other in earlier if (other.digests, other.settings) == (record.digests, record.settings)]
        if repeats and not (changes.added or changes.changed or misread):
            transaction.rollback()
            return [*lines, say("data.repeated", number=repeats[-1].number)]
        record = replace(record, added=changes.added, changed=changes.changed)
        imports.record_import(connection, unit, record, changes.kept_rows)
        _record_remarks(connection, unit, remarks, arrival)
        lines += [say("data.replaces", record=other) for other in misread]
        if before and (loss := loss_between(before, snapshot(connection, unit))):
            lines += forget(connection, site, unit, loss, say("data.withdrawn_by_reading"), misread[0].imported_at)
        lines += outdated_imports(connection, unit)
        store_trials(connection, site, kind_of(unit))
        if dry_run:
            transaction.rollback()
    return [*lines, say("data.dry_run") if dry_run else say("data.recorded", unit=unit.name, number=record.number)]


def _new_import(
    connection: Connection, site: Site, unit: Unit, paths: Sequence[Path], options: ReadOptions, batch: Batch
) -> Import:
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()} {options.sheet or ''}".strip())
    times = times_of(batch.rows)
    return Import(
        number=imports.next_number(connection, unit),
        imported_at=site.now,
        files=[path.name for path in paths],
        digests=digests,
        settings={**unit.reading_settings(), "options": asdict(options)},
        signals=batch.rows.columns[batch.rows.count() > 0].tolist(),
        added=0,
        changed=0,
        first_at=times.min() if len(times) else None,
        last_at=times.max() if len(times) else None,
    )


def _read_otherwise(record: Import, earlier: list[Import]) -> list[Import]:
    """The imports whose files have by now all been read again, with other settings or options."""

    def of_files(settings: imports.Settings) -> imports.Settings:
        return {key: value for key, value in settings.items() if key not in imports.NOT_OF_FILES}

    alike = [other for other in [*earlier, record] if of_files(other.settings) == of_files(record.settings)]
    read_again = {digest for other in alike for digest in other.digests}
    sharing_a_file = [other for other in earlier if other not in alike and set(other.digests) & set(record.digests)]
    return [other for other in sharing_a_file if set(other.digests) <= read_again]


def pull(site: Site, unit: Unit, *, deep: bool, whole: bool = False) -> str:
    """Stores what is new in the unit's tables, and returns what changed. After an edit they are read from the start."""
    url = site.settings.source_url or site.settings.database_url
    assert url is not None
    with site.engine.connect() as connection:
        recorded, latest = imports.last_pull(connection, unit), latest_time(connection, unit, site.now)
    last = recorded or LastPull(unit.reading_settings(), None)
    change = imports.settings_change(unit, last.settings)
    latest = None if whole or change or latest is None else min(latest, last.read_again_from or latest)

    def stored_times(start: datetime, end: datetime) -> pd.DatetimeIndex:
        with site.engine.connect() as connection:
            return snapshot(connection, unit, start, end).times

    batch = pulling.pull(
        url.get_secret_value(), unit, latest, site.now, deep=deep, stored_times=None if change else stored_times
    )
    since = latest - (pulling.DEEP_OVERLAP if deep else pulling.OVERLAP) if latest else START_OF_TIME
    arrival = Arrival(site.now, PULLED, since)
    with site.engine.begin() as connection:
        lock_observations(connection, unit)
        replaced = (
            _replace(connection, site, unit, batch, arrival, last) if change and len(times_of(batch.rows)) else None
        )
        changes, consequences = replaced or (kind_of(unit).store(connection, batch, arrival), [])
        # An undo since the table was read has asked for more than this pull brought.
        if imports.last_pull(connection, unit) == recorded:
            imports.record_pull(connection, unit)
        remarks = _remarks(batch, changes, unit.table or "")
        _record_remarks(connection, unit, remarks, arrival)
        left_out = [say("data.remark", remark=each, name_source=True) for each in remarks if each.column_set_aside]
        note_outcome(connection, site, "columns", unit.name, " ".join(left_out) or None)
        lines = [say("data.pulled", table=unit.table, changes=changes, change=change), *consequences]
        lines += [say("data.pull_remarks", remarks=remarks), *(outdated_imports(connection, unit) if change else [])]
    return " ".join(filter(None, lines))


def _replace(
    connection: Connection, site: Site, unit: Unit, batch: Batch, arrival: Arrival, last: LastPull
) -> tuple[Changes, list[str]] | None:
    """Stores a whole pull in place of what the former settings made of it. Does nothing if no stored value differs."""
    before = snapshot(connection, unit)
    with connection.begin_nested() as attempt:
        change = imports.settings_change(unit, last.settings)
        batch = store_of(unit).with_present_keys(connection, unit, batch, arrival)
        clear_misread(connection, unit, batch, change, last.settings)
        changes = kind_of(unit).store(connection, batch, arrival)
        after = snapshot(connection, unit)
        if (loss := loss_between(before, after)) is None:
            attempt.rollback()
            return None
    if loss.first_at < (changes.earliest or site.now):
        kind_of(unit).derive(connection, loss.first_at)
    added = len(after.values.index.difference(before.values.index))
    unchanged = len(before.values) - loss.removed - loss.altered
    changes = replace(changes, added=added, completed=0, corrected=loss.altered, unchanged=unchanged)
    first_at = times_of(batch.rows).min()
    older = int((after.times < first_at).sum())
    lines = [say("data.replaced", removed=loss.removed, older=older, first=site.plant.local(first_at))]
    if loss.share > TOLERABLE_LOSS or loss.vanished:
        lines += forget(connection, site, unit, loss, say("data.withdrawn_by_reading"), None)
    return changes, lines


def _remarks(batch: Batch, changes: Changes, source: str) -> list[Remark]:
    """The reader's remarks, and the rows that could not be given to a heat."""
    remarks = list(batch.remarks)
    for doubt, numbers in changes.doubts.items():
        reason = say(f"data.{doubt}", numbers=list(dict.fromkeys(numbers)))
        remarks.append(Remark(source, reason, count=len(numbers), rows_set_aside=doubt is not Doubt.NO_HEAT))
    return remarks


def _record_remarks(connection: Connection, unit: Unit, remarks: list[Remark], arrival: Arrival) -> None:
    findings = [
        Finding(each.source, each.signal, each.reason, each.count, say("data.rows", rows=each.rows)) for each in remarks
    ]
    record_quality(connection, unit, findings, arrival.now, arrival.import_number)


def _describe(site: Site, unit: Unit, changes: Changes, remarks: list[Remark], *, name_source: bool) -> list[str]:
    def shown(value: object) -> str:
        if isinstance(value, datetime):
            return site.plant.local(value)
        return f"{value:g}" if isinstance(value, float) else heat_number(str(value))

    name_source = name_source or len({remark.source for remark in remarks}) > 1
    set_aside = sum(remark.count for remark in remarks if remark.rows_set_aside)
    corrections = [{name: shown(value) for name, value in vars(each).items()} for each in changes.examples]
    details = [say("data.correction", **each) for each in corrections]
    details += [say("data.remark", remark=remark, name_source=name_source) for remark in remarks]
    summary = say("data.imported", unit=unit.name, changes=changes, set_aside=set_aside)
    return [summary, *(f"  {line}" for line in details)]
