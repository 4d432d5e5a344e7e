"""The lines of a drafted plant file for one unit, and what they leave for the user to settle."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from plant.config import Unit
from plant.sources.cells import quoted
from plant.sources.kinds import source_kind
from plant.sources.layout import match_names
from plant.sources.options import ReadOptions
from plant.sources.proposals import Proposal
from plant.sources.quality import bad_marks, usual_mark
from plant.sources.survey import Survey

_MOST_GRADES_LISTED = 200


@dataclass
class UnitDraft:
    """The grids that describe one unit."""

    name: str
    kind: type[Unit]
    origins: list[str] = field(default_factory=list)
    surveys: list[Survey] = field(default_factory=list)
    labs: list[Survey] = field(default_factory=list)
    """Those of the surveys that only add a lab's analyses to the first."""
    last_times: list[datetime] = field(default_factory=list)

    @property
    def grades(self) -> Counter[str]:
        """The number of heats of each grade, under the commonest of its spellings."""
        written = sum((found.grades for found in self.surveys if found not in self.labs), Counter[str]())
        grades = Counter[str]()
        for grade, heats in written.most_common():
            same = (known for known in grades if known.upper() == grade.upper())
            grades[next(same, grade.upper() if grade.islower() else grade)] += heats
        return grades

    @property
    def quality_codes(self) -> dict[str, Counter[str]]:
        """How often each code occurs, by the key of its quality columns."""
        return {key: codes for found in self.surveys for key, codes in found.quality_codes.items()}


def toml(text: str | list[str]) -> str:
    """Returns a text or a list of texts as a TOML value."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) else toml(name)


def unit_doubts(unit: UnitDraft) -> Iterator[str]:
    """Yields what the user should settle about the unit as a whole."""
    for key, codes in unit.quality_codes.items():
        if bad_marks(key, codes, (), True) is None:
            yield f"{unit.name}, column {key!r}: of its codes {quoted(sorted(codes))}, the commonest is taken for good."
    if "grade" in unit.kind.key_columns:
        seen = ", ".join(f"{grade} ({heats:,})" for grade, heats in unit.grades.most_common(20))
        seen += f" and {len(unit.grades) - 20:,} more" if len(unit.grades) > 20 else ""
        yield (
            f"{unit.name} has heats of {f'the grades {seen}' if seen else 'no named grade'}. What are their P limits?"
            f" Set them under [converters.{unit.name}.grades]; a heat without a limit is not judged and gets no advice."
        )


def unit_lines(unit: UnitDraft, known: list[Proposal], own: list[Proposal], options: ReadOptions) -> Iterator[str]:
    """Yields the unit's part of the plant file."""
    heading = f"{unit.kind.kind}s.{unit.name}"
    yield from ("", f"[{heading}]", *_source_lines(unit, options))
    left_out = [proposal for proposal in own if proposal.left_out]
    # A column that has a known name would be read even though it is not listed.
    columns = [proposal.column for proposal in left_out]
    if ignored := [columns[at] for found in match_names(columns, unit.kind(name="")).values() for at in found]:
        yield f"ignored_columns = {toml(ignored)}  # remove a column here before you list it below"
    if any(proposal.signal == "vessel" for proposal in known):
        yield '# vessels = ["…"]  # to give each vessel a model and reports of its own, copy this converter for each'
    yield from (
        "",
        f"[{heading}.signals]",
        "# Known signals. `unit` says what the source holds, if not the name's own.",
    )
    yield from map(_line, known)
    if used := [proposal for proposal in own if not proposal.left_out]:
        yield "# The plant's own signals, modelled as they come. Add `control = true` to those that operators set,"
        yield "# and `low` and `high` for the range outside which a reading is impossible."
        if "tapped_at" in unit.kind.key_columns:
            yield "# Remove any that is not known by the end of the blow: it would flatter the accuracy."
        yield from map(_line, used)
    if left_out:
        yield "# Left out. Remove the # to use one."
        yield from map(_line, left_out)
    if "grade" in unit.kind.key_columns:
        yield from _grade_lines(unit)


def _source_lines(unit: UnitDraft, options: ReadOptions) -> Iterator[str]:
    first, labs = unit.surveys[0], [found.grid.source for found in unit.labs]
    if first.grid.is_table:
        keys = {"table": first.grid.source, **(source_kind(unit.kind).DRAFT.lab_keys(labs) if labs else {})}
        given = {"date_order": options.date_order, "decimal": options.decimal}
        yield from (f"{key} = {toml(value)}" for key, value in (keys | given).items() if value)
    for found in [found for found in unit.surveys if "tag" in found.keys][:1]:
        yield from (f"{key}_column = {toml(found.keys[key])}" for key in ("tag", "value") if key in found.keys)
    for key, codes in unit.quality_codes.items():
        bad = bad_marks(key, codes, (), True)
        good = sorted(codes.keys() - bad) if bad and bad != codes.keys() else [usual_mark(codes)[0]]
        yield f"quality.{_key(key)} = {toml(good)}  # CHECK: the good codes among {quoted(sorted(codes))}"
    sampled = [(found.keys["sample"], found.samples) for found in unit.surveys if found.samples]
    for column, samples in [(column, samples) for column, samples in sampled if 1 < len(samples.kinds) <= 20][:1]:
        counted, seen = samples.turndown or [], f"of {quoted(samples.kinds, 20)}"
        if len(counted) < len(samples.kinds):
            yield f"sample_column = {toml(column)}"
            unsettled = f'# turndown_samples = ["…"]  # CHECK: which {seen} is taken at turndown?'
            yield f"turndown_samples = {toml(counted)}  # CHECK: {seen}" if counted else unsettled


def _grade_lines(unit: UnitDraft) -> Iterator[str]:
    yield from (
        "",
        f"[converters.{unit.name}.grades]",
        "# CHECK: remove each #, and give the grade's most P in percent, such as 0.015, and the P that returns after",
        "# turndown, such as 0.002. `default` covers the grades that are not named.",
    )
    for grade, heats in [*unit.grades.most_common(_MOST_GRADES_LISTED), ("default", 0)]:
        yield f"# {_key(grade)} = {{ p_max_pct = 0, reversion_pct = 0 }}" + (f"  # {heats:,} heats" if heats else "")


def _line(proposal: Proposal) -> str:
    unit, label = (
        "" if proposal.category else proposal.unit,
        "" if proposal.label == proposal.signal else proposal.label,
    )
    entries = "".join(f", {name} = {toml(value)}" for name, value in (("unit", unit), ("label", label)) if value)
    entries += ", category = true" if proposal.category else ""
    value = f"{{ column = {toml(proposal.column)}{entries} }}" if entries else toml(proposal.column)
    line = f"{'# ' if proposal.left_out else ''}{_key(proposal.signal)} = {value}"
    comment = "; ".join(filter(None, [proposal.note, proposal.doubt and f"CHECK: {proposal.doubt}"]))
    return f"{line}  # {comment}" if comment else line
