"""Views of what the plant measured."""

from db.views.view import SIGNAL, UNIT, View
from plant.identity import KEY_MARK

# `version > 1` lets the planner use the small index of corrections.
LATEST_LAB = """left join lab_results lab on (lab.unit, lab.heat_id) = (t.unit, t.heat_id) and not exists (
    select from lab_results n
    where (n.unit, n.heat_id) = (lab.unit, lab.heat_id) and n.version > lab.version and n.version > 1)"""
LATEST_HEAT = """not exists (
    select from heats n where (n.unit, n.heat_id) = (h.unit, h.heat_id) and n.version > h.version)"""


def heat_number_sql(key: str) -> str:
    """Returns the SQL for the plant's own number of the heat whose key is in this column."""
    return f"split_part({key}, chr({ord(KEY_MARK)}), 1)"


VIEWS = [
    View(
        "furnace_readings",
        "One version of one stored furnace value. The highest version of a time and signal is current",
        "furnace_readings t join signals s on s.unit = t.unit where t.readings[s.position] <> 'NaN'",
        {
            "t.unit as furnace": UNIT,
            "t.at as time": "The reading's stamp",
            "s.name as signal": SIGNAL,
            "t.readings[s.position] as value": "In the catalogue's unit",
            "t.version": "Rises with each correction",
            "t.known_at": "When this value became known",
        },
    ),
    View(
        "heat_values",
        "One version of one stored value of a heat. The highest version of a heat and signal is current",
        """(select h.unit, h.heat_id, s.name, h.readings[s.position] as value, h.version, h.known_at
            from heats h join signals s on s.unit = h.unit where h.readings[s.position] <> 'NaN'
            union all
            select unit, heat_id, 'p_pct', p_ppm / 10000, version, known_at from lab_results) t
           left join heats h on (h.unit, h.heat_id) = (t.unit, t.heat_id) and """
        + LATEST_HEAT,
        {
            "t.unit as converter": UNIT,
            "t.heat_id": "The plant's heat number",
            "h.tapped_at": "Tap time; null for a lab result whose heat has not arrived",
            "h.grade": "Steel grade; empty if not recorded",
            "t.name as signal": SIGNAL,
            "t.value": "In the catalogue's unit",
            "t.version": "Rises with each correction",
            "t.known_at": "When this value became known",
        },
    ),
    View(
        "data_quality",
        "One kind of problem with one signal, as an import, a pull or a check found it",
        "data_quality t",
        {
            "t.unit": UNIT,
            "t.found_at": "When it was found",
            "t.source": "The file, table or check",
            "t.signal": f"{SIGNAL}; empty if whole rows are concerned",
            "t.problem": "What is wrong",
            "t.count": "Values or rows concerned",
            "t.since": "When it began, if known",
            "t.detail": "Examples or explanation",
        },
    ),
]
