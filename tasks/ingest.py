"""Brings data in: from exports, and from the plant's own tables."""

from collections.abc import Sequence
from pathlib import Path

from db.observations import store_batch
from db.operations import latest_time
from db.versions import Changes
from plant.config import Converter, Furnace
from plant.records import Remark
from plant.sources.options import ReadOptions
from tasks.site import Site, log


def import_files(
    site: Site, unit: Furnace | Converter, paths: Sequence[Path], options: ReadOptions, *, dry_run: bool
) -> list[str]:
    """All the files or none. Says what was added, changed and set aside."""
    from plant.sources.reading import read_exports

    with site.engine.connect() as connection:
        heats_stored = latest_time(connection, unit) is not None
    batch = read_exports(paths, unit, options, heats_stored=heats_stored)
    log.info("%s: %s %s rows", unit.name, "checking" if dry_run else "storing", f"{len(batch.rows):,}")
    with site.engine.connect() as connection, connection.begin() as transaction:
        changes = store_batch(connection, unit, batch, site.now)
        if dry_run:
            transaction.rollback()
    set_aside = sum(remark.count for remark in batch.remarks if remark.rows_set_aside)
    name_source = len(paths) > 1 or len({remark.source for remark in batch.remarks}) > 1
    lines = [f"{unit.name}: {_counts(changes)}, {set_aside:,} set aside."]
    if changes.waiting:
        lines.append(
            f"  {changes.waiting:,} rows name a heat that has no tap time yet; only their lab P is kept for it"
        )
    lines += [f"  corrected, keeping the earlier value: {example}" for example in changes.examples]
    lines += [f"  {_describe(remark, name_source)}" for remark in batch.remarks]
    return [*lines, "This was a dry run: nothing was stored."] if dry_run else lines


def pull(site: Site, unit: Furnace | Converter, *, deep: bool) -> str:
    from plant.sources import pulling

    url = site.settings.source_url or site.settings.database_url
    assert url is not None
    with site.engine.connect() as connection:
        latest = latest_time(connection, unit, site.now)
    batch = pulling.pull(url.get_secret_value(), unit, latest, site.now, deep=deep)
    with site.engine.begin() as connection:
        return f"pulled {unit.table}: {_counts(store_batch(connection, unit, batch, site.now))}."


def _counts(changes: Changes) -> str:
    return (
        f"{changes.added:,} rows added, {changes.completed + changes.corrected:,} changed "
        f"({changes.corrected:,} corrected), {changes.unchanged:,} unchanged"
    )


def _describe(remark: Remark, name_source: bool) -> str:
    about = [remark.source] if name_source else []
    about += [remark.signal] if remark.signal else []
    rows = ", ".join(map(str, remark.rows)) + ("…" if remark.count > len(remark.rows) else "")
    where = f" ({remark.count:,}: row {rows})" if remark.rows else f" ({remark.count:,})" if remark.count > 1 else ""
    return ": ".join([*about, remark.reason]) + where
