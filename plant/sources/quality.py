"""Columns that say whether a reading is good: finding them, and telling their good marks from their bad ones."""

import re
from collections import Counter
from collections.abc import Collection

from plant.config import Unit
from plant.sources.header import Header
from plant.sources.vocabulary import plain, split_unit

_TRUE_IS_GOOD = "validity|valid|gültigkeit|gültig|good|ok"
_TRUE_IS_BAD = "invalid|questionable|bad|error"
_MARKER = (
    rf"(?:opc|data|tag|value|var|is|signal|result|sample|lab|point)*"
    rf"(?:{_TRUE_IS_BAD}|{_TRUE_IS_GOOD}|quality|qualität|güte|qual|status|state|flags?|qc|质量|状态|качество|статус)"
    r"(?:code|detail|flag|id|text|string|word|bits?|码)*"
)
_VALUE_ENDING = "(value|val|pv)$"
_SURELY_GOOD = re.compile("good|gut", re.IGNORECASE)
_GOOD_WORD = re.compile(r"good|ok$|valid|gut|gültig|g$|正常|良好|好|хорош")
_BAD_WORD = re.compile(
    r"bad|b$|nok$|not|invalid|error|fail|fault|uncertain|question|suspect|stale|offline|comm|io|timeout|reject|void"
    r"|withdrawn|cancel|delet|schlecht|ungültig|unsicher|gestört|坏|故障|异常|无效|作废|плох"
)
_TRUTH = {"true": "1", "t": "1", "yes": "1", "y": "1", "false": "0", "f": "0", "no": "0", "n": "0"}
_OPC_GOOD, _OPC_UNCERTAIN, _OPC_UA_UNCERTAIN = 192, 64, 1 << 30


def quality_columns(header: Header, unit: Unit, taken: Collection[int]) -> dict[int, int | None]:
    """Returns each quality column with the column that it judges, or with None if it judges the whole row."""
    forms = [re.sub(_VALUE_ENDING, "", plain(split_unit(name)[0])) for name in header.names]
    owners = {form: at for at, form in enumerate(forms) if form and not re.fullmatch(_MARKER, plain(header.units[at]))}
    found: dict[int, int | None] = {}
    for at, name in enumerate(map(plain, header.names)):
        if at in taken:
            continue
        if re.fullmatch(rf"({_MARKER}|q)\d*", name):
            found[at] = None
        else:
            stems = (re.fullmatch(pattern, name) for pattern in (rf"(.+?)(?:{_MARKER}|q)", rf"(?:{_MARKER}|q)(.+)"))
            judged = [owners.get(re.sub(_VALUE_ENDING, "", stem[1])) for stem in stems if stem]
            if others := [owner for owner in judged if owner not in (None, at)]:
                found[at] = others[0]
        if at not in found and (declared_marks(header.names[at], unit) or header.holds(at, _SURELY_GOOD.fullmatch)):
            found[at] = None
    # The same header after each of several columns speaks of the one before it.
    repeats = {at: re.sub(r"\d", "", forms[at]) for at, owner in found.items() if owner is None}
    return found | {at: at - 1 for at, stem in repeats.items() if list(repeats.values()).count(stem) > 1}


def quality_key(column: str) -> str:
    """Returns a column's key under `quality`. "Blast flow::status" and its like share the key "status"."""
    ending = re.search(rf"(?<=.)[\W_]({_MARKER})\W*$", column, re.IGNORECASE)
    return ending[1] if ending else column


def declared_marks(column: str, unit: Unit) -> tuple[str, ...]:
    """Returns the good marks that the plant file gives for a column, if any."""
    declared = {plain(key): good for key, good in unit.quality.items()}
    return declared.get(plain(column)) or declared.get(plain(quality_key(column)), ())


def bad_marks(column: str, marks: Collection[str], declared: Collection[str], judges_values: bool) -> set[str] | None:
    """Returns those of a column's marks that mean a bad reading, or None where only the plant can say.

    `judges_values` is false for a lone column in a wide table, whose words may as well tell the state of the plant.
    """
    forms = {mark: _form(mark) for mark in marks if mark}
    codes = {mark: int(form) for mark, form in forms.items() if re.fullmatch(r"-?\d+", form)}
    bad_words = {mark for mark, form in forms.items() if _BAD_WORD.match(form)}
    good_words = {mark for mark, form in forms.items() if _GOOD_WORD.match(form)}
    if declared:
        return {mark for mark, form in forms.items() if form not in set(map(_form, declared))}
    if _OPC_GOOD in codes.values():  # vendors use the high byte for their own ends
        return bad_words | {mark for mark, code in codes.items() if code < 0 or code % 256 < _OPC_UNCERTAIN}
    if codes and all(code == 0 or abs(code) >= _OPC_UA_UNCERTAIN for code in codes.values()) and any(codes.values()):
        return {mark for mark, code in codes.items() if code}
    for names, good in ((_TRUE_IS_BAD, (0,)), (_TRUE_IS_GOOD, (1, -1))):
        if codes and re.search(rf"({names})(flag)?$", plain(column)) and {*codes.values()} <= {-1, 0, 1, 2}:
            return {mark for mark, code in codes.items() if code not in good}
    unknown = forms.keys() - bad_words - good_words
    if good_words and judges_values:
        return bad_words | unknown
    if len({forms[mark] for mark in unknown}) + bool(good_words) > 1 and (codes or good_words or judges_values):
        return None
    return bad_words


def is_code(mark: str) -> bool:
    """Returns whether a mark is a number or a flag, whose meaning differs from one system to the next."""
    return bool(re.fullmatch(r"-?\d+", _form(mark)))


def is_verdict(mark: str) -> bool:
    """Returns whether a mark is a word for a good reading."""
    return bool(_GOOD_WORD.fullmatch(_form(mark)))


def usual_mark(counts: Counter[str]) -> tuple[str, float]:
    """Returns the commonest mark, which is nearly always the good one, and its share of the marks."""
    given = Counter({mark: count for mark, count in counts.items() if mark})
    mark, count = given.most_common(1)[0]
    return mark, count / given.total()


def _form(mark: str) -> str:
    text = re.sub(r"(?<=\d)[.,]0+$", "", mark.strip().casefold())
    if re.fullmatch(r"0x[\da-f]+", text):
        return str(int(text, 16))
    return text if re.fullmatch(r"-\d+", text) else _TRUTH.get(text) or plain(text) or text
