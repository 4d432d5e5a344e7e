"""The PDFs in the reports folder, by period and revision. The folder is the record, so every PDF in it is listed."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from fastapi import HTTPException

from db.operations import sent_verdicts
from plant.config import Plant
from tasks.site import Site
from templates.sentences import say

_NAME = re.compile(
    r"(?:extracts/)?(?P<kind>shift|monthly)-(?P<stamp>[\d-]+?)(?:-r(?P<revision>\d+))?(?:-for-(?P<units>.+))?\.pdf"
)
"""As `tasks.filing` names them."""
_STAMPS = {"shift": "%Y-%m-%d-%H%M", "monthly": "%Y-%m"}


@dataclass(frozen=True)
class FiledReport:
    """A PDF. `start` is in plant time. `units` marks a copy with only some units, and `verdict` one that was sent."""

    file: str
    title: str
    kind: Literal["shift", "monthly"] | None = None
    start: datetime | None = None
    revision: int = 1
    units: str | None = None
    verdict: str | None = None


def folder_contents(site: Site) -> dict[str, str | None]:
    """Returns each PDF's path within the folder, with its verdict if that is on record. Links are not followed."""
    with site.engine.connect() as connection:
        verdicts = sent_verdicts(connection)
    return {file: verdicts.get(file) for file in _pdf_files(site.settings.reports_folder)}


def _pdf_files(folder: Path, prefix: str = "") -> list[str]:
    files = []
    with suppress(FileNotFoundError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                files += _pdf_files(folder / entry.name, f"{prefix}{entry.name}/")
            elif entry.name.endswith(".pdf") and entry.name.isprintable() and entry.is_file(follow_symlinks=False):
                files.append(prefix + entry.name)
    return files


def report_file(folder: Path, file: str) -> Path:
    """Returns the path of a PDF that the list shows, or answers 404. No other path is ever opened."""
    if file not in _pdf_files(folder):
        raise HTTPException(404, say("web.no_report"))
    return folder / file


def filed_reports(contents: dict[str, str | None], plant: Plant) -> list[FiledReport]:
    """Returns the reports: the latest period first, and within it the latest revision of the whole plant's."""
    reports = [_named(file, verdict, plant) for file, verdict in sorted(contents.items())]
    return sorted(reports, key=lambda each: (each.start or datetime.min, not each.units, each.revision), reverse=True)


def _named(file: str, verdict: str | None, plant: Plant) -> FiledReport:
    if (name := _NAME.fullmatch(file)) is None:
        return FiledReport(file, file)
    kind: Literal["shift", "monthly"] = "shift" if name["kind"] == "shift" else "monthly"
    try:
        start = datetime.strptime(name["stamp"], _STAMPS[kind])
    except ValueError:
        return FiledReport(file, file)
    shift = next((shift for shift, starts in plant.shifts.items() if starts == start.time()), "")
    title = f"{start:%a} {start.day} {start:%b %H:%M} {shift}".rstrip() if kind == "shift" else f"{start:%B %Y}"
    return FiledReport(file, title, kind, start, int(name["revision"] or 1), name["units"], verdict)


def shelves(reports: list[FiledReport]) -> dict[str, list[list[FiledReport]]]:
    """Returns, by heading, the reports of each period. The latest month's shifts come first, then the months."""
    periods: defaultdict[str, defaultdict[str, list[FiledReport]]] = defaultdict(lambda: defaultdict(list))
    for report in reports:
        shelf = {"shift": f"Shifts of {report.start or datetime.min:%B %Y}", "monthly": "Monthly reports"}
        periods[shelf.get(report.kind or "", "Other files")][report.title].append(report)
    first = [title for title in periods if title.startswith("Shifts")][:1]
    order = dict.fromkeys([*first, "Monthly reports", *periods])
    return {title: list(periods[title].values()) for title in order if title in periods}
