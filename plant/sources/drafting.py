"""Drafts a commented plant file from exports or tables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePath

import pandas as pd

from plant import clock
from plant.config import Unit
from plant.errors import InputError
from plant.loading import parse_plant
from plant.records import times_of
from plant.sources.cells import Grid, quoted
from plant.sources.diagnosis import is_readable, refusal
from plant.sources.draft_text import UnitDraft, toml, unit_doubts, unit_lines
from plant.sources.kinds import source_kind
from plant.sources.layout import find_layout
from plant.sources.options import ReadOptions
from plant.sources.proposals import Proposal, propose
from plant.sources.reading import read_file
from plant.sources.survey import Survey, relevant_sheets, survey
from plant.sources.vocabulary import meaning

_NUMBERED_UNIT = re.compile(r"(?<![a-z])(bf|bof|ld|eaf|furnace|converter)[-_ ]?(\d)(?!\d)|(\d)[号#](?:高|转)炉", re.I)


@dataclass(frozen=True)
class Draft:
    """A plant file, and what its user should know about it."""

    text: str
    findings: list[str]
    """What was recognised, a line a unit."""
    doubts: list[str]
    """What the user should check; most are marked CHECK in the text too."""
    origins: dict[str, list[str]]
    """By unit, the files or tables that it was drafted from."""
    latest: datetime | None
    """Of the last reading or tap, in plant time."""


def draft_plant(grids: Mapping[str, list[Grid]], name: str, timezone: str | None, options: ReadOptions) -> Draft:
    """Returns the draft for `grids`: the sheets of each file, or the grid of each table, under its path or name."""
    zone_doubt = "" if timezone else "times without an offset are read in this zone; set it before the first import"
    lines = [
        "# Drafted by `tuyere init`. Look at each line marked CHECK; docs/plant-file.md explains every key.",
        f"name = {toml(name)}",
        f"timezone = {toml(timezone or 'UTC')}" + (f"  # CHECK: {zone_doubt}" if zone_doubt else ""),
        'shifts = { A = "06:00", B = "14:00", C = "22:00" }  # when each starts',
    ]
    doubts = [f'timezone = "UTC": {zone_doubt}.'] if zone_doubt else []
    findings = []
    units = _group(grids, options)
    for unit in units:
        keys = _keys(unit)
        candidates = {each.name: each for one in reversed(unit.surveys) for each in one.candidates}
        from_lab = {each.name for one in unit.surveys if one in unit.labs for each in one.candidates}
        known, own = propose(list(candidates.values()), from_lab, unit.kind)
        lines += unit_lines(unit, [*keys, *known], own, options)
        doubts += unit_doubts(unit)
        doubts += [f"{unit.name}, column {each.column!r}: {each.doubt}." for each in keys + known + own if each.doubt]
        doubts += _gaps(unit, {proposal.signal for proposal in known})
        left_out = sum(proposal.left_out for proposal in own)
        findings.append(
            f"{unit.name}, a {unit.kind.kind}, from {', '.join(one.grid.source for one in unit.surveys)}: "
            f"{len(known)} known signals, {len(own) - left_out} of the plant's own, {left_out} left out."
        )
    lines += ["", "# Who gets the reports:", "# [[email.recipients]]", '# address = "name@example.com"\n']
    text = "\n".join(lines)
    plant = parse_plant(text, "The draft")
    for unit in units:
        doubts += _rehearse(unit, plant.unit(unit.name), options)
    latest = max((time.astimezone(plant.zone) for unit in units for time in unit.last_times), default=None)
    return Draft(text, findings, doubts, {unit.name: unit.origins for unit in units}, latest)


def _group(grids: Mapping[str, list[Grid]], options: ReadOptions) -> list[UnitDraft]:
    """Files of one kind describe one unit, unless their names number them (bf1.csv, bf2.csv). A table is a unit."""
    surveys = [(origin, survey(grid, options)) for origin, sheets in grids.items() for grid in relevant_sheets(sheets)]
    units: dict[str, UnitDraft] = {}
    for origin, found in sorted(surveys, key=lambda pair: _only_adds(pair[1])):
        prefix = source_kind(found.kind).DRAFT.prefix
        same_kind = [name for name, unit in units.items() if unit.kind is found.kind]
        if numbered := _NUMBERED_UNIT.search(PurePath(origin).name):
            name = f"{prefix}{numbered[2] or numbered[3]}"
        elif same_kind and (not found.grid.is_table or _only_adds(found)):
            name = same_kind[0]
        else:
            name = next(f"{prefix}{n}" for n in range(1, len(units) + 2) if f"{prefix}{n}" not in units)
        unit = units.setdefault(name, UnitDraft(name, found.kind))
        if unit.surveys and _only_adds(found):
            unit.labs.append(found)
        unit.surveys.append(found)
        unit.origins += [] if origin in unit.origins else [origin]
    return list(units.values())


def _only_adds(found: Survey) -> bool:
    """Returns whether a grid holds only what a lab adds to another: a heat's result, or a furnace's hot metal."""
    rules = source_kind(found.kind).DRAFT
    known = {rules.meaning(candidate.name) for candidate in found.candidates} & found.kind.catalogue.keys()
    has_result = rules.target in known if rules.target in rules.lab_signals else bool(known)
    return has_result and known <= {*rules.lab_signals} and meaning(found.keys.get("tapped_at", "")) != "tapped_at"


def _keys(unit: UnitDraft) -> list[Proposal]:
    keys: dict[str, Proposal] = {}
    for found in unit.surveys:
        for key, column in found.keys.items():
            proposal = Proposal(key, column, doubt=f"taken for {key} from its cells" if key in found.guessed else "")
            if key == "tapped_at" and found in unit.labs:
                proposal = replace(proposal, signal="lab_at", doubt="taken for the time when the lab reported P")
            if key in (*unit.kind.key_columns, "vessel") and all(each.column != column for each in keys.values()):
                keys.setdefault(proposal.signal, proposal)
    return [keys[key] for key in (*unit.kind.key_columns, "vessel") if key in keys]


def _gaps(unit: UnitDraft, known: set[str]) -> Iterator[str]:
    if not (rules := source_kind(unit.kind).DRAFT).gives_target(known):
        yield f"{unit.name}: no column was recognised as {rules.no_target}"
    for found in unit.surveys:
        if found.repeated:
            yield f"{found.grid.source} has a repeated header, {quoted(found.repeated)}; those columns are left out."


def _rehearse(draft: UnitDraft, unit: Unit, options: ReadOptions) -> Iterator[str]:
    """Reads each grid as an import would. No edit of the draft can make up for missing times, so that is an error."""
    layouts = [(found.grid, find_layout(found.grid, unit)) for found in draft.surveys]
    for key in unit.key_columns[:2]:
        if all(key not in layout.keys for _, layout in layouts):
            missing = {"time": ["It has no column of dates and times."], "heat_id": ["It has no heat numbers."]}
            raise refusal(*layouts[0], unit, missing.get(key, []) if layouts[0][1].header.names else ["It is empty."])
    for grid, layout in layouts:
        try:
            if is_readable(layout, unit):
                part = read_file(grid.source, [(grid, layout)], unit, options, clock.now())
                yield from (f"{grid.source}: {remark.reason}" for remark in part.remarks if remark.column_set_aside)
                if len(times := times_of(part.rows)) and not any(found.grid is grid for found in draft.labs):
                    draft.last_times.append(pd.to_datetime(times, utc=True).max())
        except InputError as error:
            yield str(error)
