"""About how wide text prints, so that tables and charts are laid out without measuring it in WeasyPrint."""

from functools import cache
from unicodedata import east_asian_width

FULL_MM, HALF_MM, THIRD_MM = 182.0, 89.0, 58.0
"""Between the page's margins."""
PT_PER_MM = 72 / 25.4


def width_em(text: str) -> float:
    """Returns the text's width in DejaVu Sans, as a multiple of the font's size. It errs on the wide side."""
    return sum(map(_letter_em, text))


@cache
def _letter_em(letter: str) -> float:
    if east_asian_width(letter) in "WF" or letter in "mwMW%…":
        return 1
    return 0.37 if letter in " .,:;()/!'-fijlrtI" else 0.64 if letter.islower() or letter.isdigit() else 0.78


def shared_out(wanted_mm: list[float]) -> list[float]:
    """Returns widths that fill the page. Where it is too narrow, the widest columns share what the others leave."""
    left_mm, widths_mm = FULL_MM, dict[int, float]()
    for place, want_mm in sorted(enumerate(wanted_mm), key=lambda pair: pair[1]):
        widths_mm[place] = min(want_mm, left_mm / (len(wanted_mm) - len(widths_mm)))
        left_mm -= widths_mm[place]
    return [widths_mm[place] + left_mm / len(wanted_mm) for place in range(len(wanted_mm))]
