"""Which of a heat's lab samples is the turndown sample, whose P is the end-point P."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from plant.config import Converter
from plant.identity import folded, plain_number
from plant.sources.cells import Texts
from plant.sources.header import Header, is_word
from plant.sources.vocabulary import words

_TURNDOWN = re.compile(r"turn ?down|\b(td|ep)\d?\b|end ?point|end of blow|\beob\b|blasende|终点|倒炉|повалк")
_AT_THE_CONVERTER = re.compile(r"\b(bof|bos|ld|converter|konverter|eaf|tap)\d?\b|转炉|炉内|конвертер")
_AT_ANOTHER_STAGE = re.compile(
    r"hot ?metal|\b(hm|iron|lf|rh|ccm?|slab|slag|product|after)\d?\b"
    r"|torpedo|desul|in ?blow|mid ?blow|ladle|tundish|cast"
    r"|mou?ld|roheisen|pfanne|verteiler|铁水|钢包|精炼|中包|连铸|成品|炉后|чугун|ковш"
)
_MOST_KINDS = 20
"""A column with more different labels than this numbers the samples, and does not tell their kind."""


def sample_candidates(header: Header, unit: Converter, taken: Collection[int]) -> list[int]:
    """Returns the columns that may tell a heat's samples apart: the declared one, or else any with a few labels."""
    free = [at for at, name in enumerate(header.names) if name and at not in taken and at not in header.time_columns]
    texts = [at for at in free if header.holds(at, is_word) and len(set(header.samples[at])) <= _MOST_KINDS]
    named = [at for at in header.meaning("sample") if at in free]
    return header.named(unit.sample_column) or list(dict.fromkeys([*named, *texts]))


def choose_sample_column(
    labels: dict[int, Texts], named: Collection[int], heats: NDArray[Any], *, by_variety: bool
) -> int | None:
    """Returns the column that names the stages of a heat's samples, or else one that is named as such.

    With `by_variety`, a column of unfamiliar labels counts too if most heats have several of them.
    """
    labels_a_heat = {
        at: pd.Series(texts)[texts != ""].groupby(heats[texts != ""]).nunique().mean()
        if len(set(texts)) <= _MOST_KINDS
        else 0
        for at, texts in labels.items()
    }
    staged = [
        at
        for at, texts in labels.items()
        if _matching(_AT_ANOTHER_STAGE, set(texts)) and (at in named or labels_a_heat[at] > 1.05)
    ]
    varied = [at for at in labels if labels_a_heat[at] > 1.5 and (by_variety or at in named)]
    return next(iter([*staged, *varied, *(at for at in labels if at in named)]), None)


def sample_labels(labels: Texts, heat_ids: Texts) -> Texts:
    """Returns each row's kind of sample. A label such as 41001-T1 is taken without its heat's number."""
    pairs = zip(pd.Series(labels).fillna(""), pd.Series(heat_ids).fillna(""), strict=True)
    kinds = [label.removeprefix(heat).lstrip("-_/ .") if len(heat) > 3 else label for label, heat in pairs]
    return pd.Series(kinds, dtype=object).to_numpy()


def turndown_labels(labels: Texts, heats: NDArray[Any], declared: Collection[str]) -> list[str] | None:
    """Returns the labels of the turndown samples, or None where only the plant can say which they are."""
    kinds = sorted(set(labels))
    if declared:
        wanted = {plain_number(folded(label)) for label in declared}
        return [label for label in kinds if plain_number(folded(label)) in wanted]
    possible = sorted(set(kinds) - set(_matching(_AT_ANOTHER_STAGE, kinds)))
    if certain := _matching(_TURNDOWN, possible):
        return certain
    if len(likely := _matching(_AT_THE_CONVERTER, possible)) == 1:
        return likely
    rows = pd.DataFrame({"heat": heats, "label": labels}).drop_duplicates()
    several_a_heat = rows[rows["label"].isin(possible) & (rows["label"] != "")]["heat"].duplicated().any()
    return None if several_a_heat and len(kinds) <= _MOST_KINDS else possible


def _matching(pattern: re.Pattern[str], labels: Collection[str]) -> list[str]:
    return [label for label in labels if pattern.search(" ".join(words(label)))]
