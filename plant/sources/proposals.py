"""Proposes a line of the plant file for each column, from its name and its values."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from plant.catalogue import CONVERTER_CATEGORIES, CONVERTER_SIGNALS, Signal
from plant.config import Unit
from plant.loading import TAKEN_SIGNAL_NAMES
from plant.sources.cells import quoted
from plant.sources.kinds import source_kind
from plant.sources.magnitudes import is_hot_metal_p, reads_nothing, unit_phrase
from plant.sources.survey import Candidate
from plant.sources.vocabulary import meaning, plain, split_unit, words
from plant.units import Conversion, conversion, fitting_units, is_per_tonne, is_unit

_FEWEST_PAIRS = 20
_MOST_GROUPS = 30
"""A text column with more different values is a note or a number, and no category."""
_AFTER_TAP = re.compile(
    r"\b(ladle|lf|rh|tundish|cast|caster|ccm|slab|billet|product|pfanne|verteiler)\b|连铸|成品|钢包|精炼|中包|炉后"
)
_NAMES_P = re.compile(r"\bp\b|phos|磷|(?<!tem)(?<!scra)(?<!ta)p$")


@dataclass(frozen=True)
class Proposal:
    """A line under `signals`."""

    signal: str
    column: str
    unit: str = ""
    label: str = ""
    note: str = ""
    doubt: str = ""
    """What the user should check."""
    left_out: bool = False
    category: bool = False


def propose(candidates: list[Candidate], from_lab: set[str], kind: type[Unit]) -> tuple[list[Proposal], list[Proposal]]:
    """Returns the known signals, and the plant's own. `from_lab` names the columns of files of lab results."""
    rules, known, own = source_kind(kind).DRAFT, _known(candidates, kind), []
    by_column = {candidate.name: candidate for candidate in candidates}
    target = by_column[known[rules.target].column] if rules.target in known else None
    taken = {*kind.key_columns, *kind.catalogue, *CONVERTER_CATEGORIES, *TAKEN_SIGNAL_NAMES, "shift", "regime"}
    for candidate in _unused(candidates, known):
        proposal = _as_own(candidate, taken, kind)
        taken.add(proposal.signal)
        is_late = candidate.name in from_lab or ("tapped_at" in kind.key_columns and _after_tap(candidate))
        if is_late and not proposal.left_out:
            proposal = replace(proposal, left_out=True, note=rules.lab_note)
        if target and not proposal.category and (tracking := _tracking(candidate, target, kind)) >= rules.suspicious:
            doubt = (
                f"it tracks {rules.target} suspiciously well (rank correlation {tracking:.2f}), as a later lab "
                "result or a copy would, and is left out"
            )
            proposal = replace(proposal, left_out=True, note="", doubt=doubt)
        own.append(proposal)
    return [known[name] for name in (*CONVERTER_CATEGORIES, *kind.catalogue) if name in known], own


def _known(candidates: list[Candidate], kind: type[Unit]) -> dict[str, Proposal]:
    known: dict[str, Proposal] = {}
    # Among rivals for a signal: the one with its very name, then the fullest, then the first.
    for candidate in sorted(candidates, key=lambda each: (each.name != meaning(each.name), each.values.isna().all())):
        name = source_kind(kind).DRAFT.meaning(candidate.name)
        if name in known:
            known[name] = _doubted(known[name], f"column {candidate.name!r} could be {name} instead")
        elif name in kind.catalogue and (proposal := _as_known(candidate, kind.catalogue[name])):
            known[name] = proposal
        elif name in CONVERTER_CATEGORIES and candidate.labels and not (candidate.values % 1 > 0).any():
            known[name] = Proposal(name, candidate.name, note=quoted(sorted(candidate.labels)))
    for candidate in sorted(_unused(candidates, known), key=_after_tap):
        may_be_p = "p_pct" in kind.catalogue.keys() - known and _names_p(candidate) and candidate.values.notna().any()
        if may_be_p and (proposal := _as_known(candidate, kind.catalogue["p_pct"])):
            known["p_pct"] = _doubted(proposal, "taken for end-point P from its name's ending and its values")
    return known


def _unused(candidates: list[Candidate], known: dict[str, Proposal]) -> list[Candidate]:
    return [each for each in candidates if all(each.name != proposal.column for proposal in known.values())]


def _doubted(proposal: Proposal, doubt: str) -> Proposal:
    return replace(proposal, doubt="; ".join(filter(None, [proposal.doubt, doubt])))


def _names_p(candidate: Candidate) -> bool:
    return bool(_NAMES_P.search(" ".join(words(split_unit(candidate.name)[0]))))


def _after_tap(candidate: Candidate) -> bool:
    return bool(_AFTER_TAP.search(" ".join(words(candidate.name))))


def _has_hot_metal_level(candidate: Candidate) -> bool:
    signal, is_named = CONVERTER_SIGNALS["p_pct"], _names_p(candidate) or meaning(candidate.name) == "p_pct"
    proposal = _in_fitting_unit(candidate, signal) if is_named else None
    to = conversion(proposal.unit or "%", signal) if proposal else None
    return to is not None and is_hot_metal_p(candidate.name, to(candidate.usual))


def _as_known(candidate: Candidate, signal: Signal) -> Proposal | None:
    """Returns None if the values do not fit the signal, so that the name must mean something else here."""
    return None if signal.name == "p_pct" and _has_hot_metal_level(candidate) else _in_fitting_unit(candidate, signal)


def _in_fitting_unit(candidate: Candidate, signal: Signal) -> Proposal | None:
    proposal, usual = Proposal(signal.name, candidate.name), candidate.usual
    stated = conversion(candidate.stated_unit, signal)
    low, high = max(signal.typical[0], signal.possible[0]), min(signal.typical[1], signal.possible[1])
    if stated and (np.isnan(usual) or low <= stated(usual) <= high):
        return proposal if stated == Conversion() else replace(proposal, unit=candidate.stated_unit)
    is_other_quantity = stated is None and signal.unit and is_unit(candidate.stated_unit)
    if is_other_quantity or is_per_tonne(candidate.stated_unit, signal):
        return None
    if np.isnan(usual) or low <= usual <= high:
        return proposal
    if reads_nothing(np.asarray(candidate.values, np.float64), signal):
        return _doubted(proposal, "it reads only a few kg, as an unused scale does")
    likely = [unit for unit in fitting_units(usual, signal) if conversion(unit, signal) != Conversion()]
    if not likely:
        return proposal if plain(candidate.name) == plain(signal.name) else None
    proposal = replace(proposal, unit=likely[0], note=f"{unit_phrase(likely[0])}, going by its median of {usual:.6g}")
    return _doubted(proposal, f"the unit could also be {' or '.join(likely[1:])}") if likely[1:] else proposal


def _as_own(candidate: Candidate, taken: set[str], kind: type[Unit]) -> Proposal:
    name = "_".join(words(candidate.name)) or "column"
    while name in taken:
        name += "_own"
    unit = candidate.stated_unit if re.search(r"[^-\d\s]", candidate.stated_unit) else ""
    proposal = Proposal(name, candidate.name, unit if is_unit(unit) or "/" in unit else "", candidate.name)
    values = candidate.values.dropna().to_numpy()
    cells, groups = candidate.labels.total(), sorted(candidate.labels)
    if len(values) < cells / 2 and 1 < len(groups) <= min(_MOST_GROUPS, cells / 3):
        note = f"{quoted(groups)}; use it only if it is known before the tap"
        return replace(proposal, left_out=True, category=True, note=note)
    if "p_pct" in kind.catalogue and meaning(candidate.name) != "hot_metal_p_pct" and _has_hot_metal_level(candidate):
        doubt = "it is as high as the hot metal's P, and is left out; list it as hot_metal_p_pct, or else as p_pct"
        return replace(proposal, left_out=True, doubt=doubt)
    if not len(values):
        return replace(proposal, left_out=True, note="holds no numbers")
    if len(values) >= _FEWEST_PAIRS and values.min() == values.max():
        return replace(proposal, left_out=True, note="never changes")
    if len(values) > 5 and (np.abs(np.diff(values)) == 1).all() and len(np.unique(values)) == len(values):
        return replace(proposal, left_out=True, note="only counts the rows")
    if (resembled := meaning(candidate.name)) in kind.catalogue and not _as_known(candidate, kind.catalogue[resembled]):
        return _doubted(proposal, f"named like {resembled}, but its unit or values do not fit")
    return proposal


def _tracking(candidate: Candidate, target: Candidate, kind: type[Unit]) -> float:
    """How closely a column follows the target; in a furnace, also the target of the next or previous row."""
    column, truth = (each.values.iloc[:50_000].dropna() for each in (candidate, target))
    pairs = pd.concat(
        [each[~each.index.duplicated() & each.index.notna()] for each in (column, truth)], axis=1, join="inner"
    )
    if len(pairs) < _FEWEST_PAIRS or (pairs.nunique() < 2).any():
        return 0.0
    ranks = pairs.rank()
    with np.errstate(invalid="ignore", divide="ignore"):
        shifts = (0, 1, -1) if "time" in kind.key_columns else (0,)
        return max(abs(ranks.iloc[:, 0].corr(ranks.iloc[:, 1].shift(shift))) for shift in shifts)
