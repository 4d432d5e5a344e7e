"""How heats and grades are told apart.

A plant's heat number need not be unique: it may start again each year, or in each vessel. So tables and frames hold a
key under `heat_id`. The key is the number itself, and for a later heat with that number the number, a tab and a count.
"""

import unicodedata
from datetime import timedelta

KEY_MARK = "\t"
"""No number holds a tab, because the readers turn all white space into single spaces."""
SAME_TAP_WITHIN = timedelta(hours=26)
"""Rows with one number, tapped this close in one vessel, are one heat. No two time zones lie further apart."""
EARLIEST_SAMPLE = timedelta(minutes=25)
"""Before the tap. An earlier sample was taken before the blow, of the hot metal."""
DATED, P_ABOVE, FILE_ORDINAL, HEAT_KEY, DOUBT = OWN_COLUMNS = "(dated)", "(P above)", "(file)", "(heat key)", "(doubt)"
"""The columns that tuyere adds to a plant's heats, in brackets to keep them apart from its signals. See `Batch`."""


def heat_number(heat_id: str) -> str:
    """Returns the plant's own number of the heat with this key, which is what people are shown."""
    return heat_id.partition(KEY_MARK)[0]


def tidy_name(text: str) -> str:
    """Returns a grade, crew or heat number without padding, doubled spaces or full-width letters."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def folded(text: str) -> str:
    """Returns the form in which two spellings of a grade or a category are equal, as `x70` and `X 70` are."""
    return "".join(text.split()).casefold()


def plain_number(number: str) -> str:
    """Returns the form in which two spellings of a heat number or a vessel are equal, as `000123` and `123` are."""
    # Lowers only ASCII letters, as the database's index of numbers does in any locale.
    lowered = number.strip().encode().lower().decode()
    return lowered.lstrip("0") or lowered[:1]
