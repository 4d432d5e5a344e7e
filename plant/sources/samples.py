"""Which of a heat's lab samples is the turndown sample, whose P is the end-point P."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from plant.identity import folded, plain_number
from plant.sources.cells import Integers, Texts
from plant.sources.header import is_word
from plant.sources.layout import Layout
from plant.sources.vocabulary import words

_TURNDOWN = re.compile(r"turn ?down|\b(td|ep)\d?\b|end ?point|end of blow|\beob\b|blasende|终点|倒炉|повалк")
_AT_THE_CONVERTER = re.compile(r"\b(bof|bos|ld|converter|konverter|eaf|tap)\d?\b|转炉|炉内|конвертер")
_AT_ANOTHER_STAGE = re.compile(
    r"hot ?metal|\b(hm|iron|lf|rh|ccm?|slab|slag|product|after)\d?\b"
    r"|torpedo|desul|in ?blow|mid ?blow|ladle|tundish|cast"
    r"|mou?ld|roheisen|pfanne|verteiler|铁水|钢包|精炼|中包|连铸|成品|炉后|чугун|ковш"
)
SEVERAL = 1.5
"""With more labels a heat than this, most heats have several."""
_MOST_KINDS = 20
"""A column with more different labels than this numbers the samples, and does not tell their kind."""


@dataclass(frozen=True)
class Samples:
    """The column that tells a heat's samples apart."""

    position: int
    labels: Texts
    """Each row's kind of sample."""
    kinds: list[str]
    turndown: list[str] | None
    """The kinds that count, or None where only the plant can say which they are."""


def note_sample_columns(layout: Layout, declared: str | None) -> None:
    """Notes the columns that may tell a heat's samples apart: the declared one, or else any with a few labels."""
    header, taken = layout.header, layout.taken
    free = [at for at, name in enumerate(header.names) if name and at not in taken and at not in header.time_columns]
    texts = [at for at in free if header.holds(at, is_word) and len(set(header.samples[at])) <= _MOST_KINDS]
    layout.named_samples = header.named(declared) or [at for at in header.meaning("sample") if at in free]
    layout.samples = header.named(declared) or list(dict.fromkeys([*layout.named_samples, *texts]))


def find_samples(
    columns: dict[int, Texts],
    named: list[int],
    numbers: Texts,
    heats: Integers,
    declared: Collection[str],
    variety: float,
) -> Samples | None:
    """Returns the column that names the stages of the samples, or else one that is `named` as such, if there is one.

    A column of unfamiliar labels counts too if a heat has more than `variety` of them on average. `heats` tells apart
    the rows' heats, whose `numbers` may repeat.
    """
    labels = {at: _without_numbers(texts, numbers) for at, texts in columns.items()}
    per_heat = dict.fromkeys(labels, 0.0)
    for at, texts in labels.items():
        if len(set(texts)) <= _MOST_KINDS:
            per_heat[at] = pd.Series(texts)[texts != ""].groupby(heats[texts != ""]).nunique().mean()
    staged = [
        at for at in labels if _matching(_AT_ANOTHER_STAGE, {*labels[at]}) and (at in named or per_heat[at] > 1.05)
    ]
    varied = [at for at in labels if per_heat[at] > (SEVERAL if at in named else variety)]
    for at in [*staged, *varied, *named]:
        return Samples(at, labels[at], sorted({*labels[at]} - {""}), _turndown_labels(labels[at], heats, declared))
    return None


def _without_numbers(labels: Texts, numbers: Texts) -> Texts:
    """A label such as 41001-T1 is taken without its heat's number."""
    pairs = zip(pd.Series(labels).fillna(""), pd.Series(numbers).fillna(""), strict=True)
    kinds = [label.removeprefix(heat).lstrip("-_/ .") if len(heat) > 3 else label for label, heat in pairs]
    return pd.Series(kinds, dtype=object).to_numpy()


def _turndown_labels(labels: Texts, heats: Integers, declared: Collection[str]) -> list[str] | None:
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
