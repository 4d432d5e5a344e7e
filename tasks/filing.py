"""The reports folder. A filed PDF is a record: another report of its period is filed beside it as a revision."""

import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from plant.shifts import Period
from tasks.site import Site
from tasks.timetable import ReportKind


def report_path(site: Site, kind: ReportKind, period: Period, revision: int) -> Path:
    """Returns a path such as shift-2025-01-03-0600.pdf, or monthly-2025-01-r2.pdf for a second revision."""
    stamp = period.start.astimezone(site.plant.zone).strftime("%Y-%m-%d-%H%M" if kind == "shift" else "%Y-%m")
    return site.settings.reports_folder / f"{kind}-{stamp}{f'-r{revision}' if revision > 1 else ''}.pdf"


def next_revision(site: Site, kind: ReportKind, period: Period) -> int:
    """Returns the first revision of the period that is not filed."""
    return next(revision for revision in count(1) if not report_path(site, kind, period, revision).exists())


def extract_path(whole: Path, units: Sequence[str]) -> Path:
    """Returns where the copy goes that was emailed to the readers of only these units."""
    names = re.sub(r"[^\w+]", "_", "+".join(units))[:50]
    return whole.parent / "extracts" / f"{whole.stem}-for-{names}.pdf"


def file_pdf(path: Path, pdf: bytes) -> None:
    """Writes the file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("wb") as handle:
        handle.write(pdf)
        handle.flush()
        os.fsync(handle.fileno())
    draft.replace(path)
