"""Views of what the plant measured."""

from db.views.chances import chance_sql
from db.views.view import MODEL, ORIGIN, SIGNAL, UNIT, View
from plant.catalogue import CONVERTER_CATEGORIES, CONVERTER_SIGNALS
from plant.identity import KEY_MARK

# `version > 1` lets the planner use the small index of corrections.
LATEST_LAB = """left join lab_results lab on (lab.unit, lab.heat_id) = (t.unit, t.heat_id) and not exists (
    select from lab_results n
    where (n.unit, n.heat_id) = (lab.unit, lab.heat_id) and n.version > lab.version and n.version > 1)"""
LATEST_HEAT = """not exists (
    select from heats n where (n.unit, n.heat_id) = (h.unit, h.heat_id) and n.version > h.version and n.version > 1)"""
CURRENT_HEAT = f"""left join heats h on (h.unit, h.heat_id) = (t.unit, t.heat_id) and {LATEST_HEAT}
    left join grades g on (g.unit, g.written) = (h.unit, h.grade)"""
"""Joins to `t` its heat's latest `h.tapped_at`, and the `g.grade` and `g.limit_ppm` that the plant file now gives."""
HEAT_NUMBER = "The plant's heat number. It can repeat, in another year or vessel"
HEAT_KEY = "Identifies the heat within its converter. Join views on it"


def heat_number_sql(key: str) -> str:
    """Returns the SQL for the plant's own number of the heat whose key is in this column."""
    return f"split_part({key}, chr({ord(KEY_MARK)}), 1)"


_OXIDES = {"cao": "CaO", "mgo": "MgO", "al2o3": "Al₂O₃", "sio2": "SiO₂"}
_BALANCE = {
    **{f"{oxide}_kg_t": f"{label} charged, kg/t" for oxide, label in _OXIDES.items()},
    **{f"{oxide}_pct": f"{label} in slag, %" for oxide, label in _OXIDES.items()},
    "basicity": "(CaO + MgO) / SiO₂",
    "lime_share": "Lime's share of lime and limestone",
}
_INPUTS = {
    name: f"{each.label}, {each.unit}".rstrip(", ") for name, each in CONVERTER_SIGNALS.items() if name != "p_pct"
}

VIEWS = [
    View(
        "heats",
        "One heat, predicted or not, with its latest values and the limit that the plant file now gives",
        f"""heat_details t {CURRENT_HEAT} {LATEST_LAB}
            left join phosphorus_predictions p on (p.unit, p.heat_id) = (t.unit, t.heat_id) and not exists (
                select from phosphorus_predictions live
                where (live.unit, live.heat_id, live.origin) = (p.unit, p.heat_id, 'live') and p.origin = 'replay')""",
        {
            "t.unit as converter": UNIT,
            f"{heat_number_sql('t.heat_id')} as heat_id": HEAT_NUMBER,
            "t.heat_id as heat_key": HEAT_KEY,
            "h.tapped_at": "Tap time",
            "t.shift": "The shift in which it was tapped",
            "g.grade": "Steel grade; empty if not recorded",
            "g.limit_ppm": "The grade's turndown limit: specification less reversion allowance",
            "lab.p_ppm as actual_ppm": "The latest lab result; null while pending, or if it was withdrawn",
            "lab.above as actual_above": "True if the lab gave only a bound, as in >0.05",
            "case when lab.p_ppm is not null then lab.known_at end as lab_at": "When that result became known",
            "lab.p_ppm > g.limit_ppm or (lab.above and lab.p_ppm = g.limit_ppm) as over_limit": (
                "Whether the result exceeds the limit; null without either"
            ),
            **{f"t.categories ->> '{name}' as {name}": label for name, label in CONVERTER_CATEGORIES.items()},
            "jsonb_strip_nulls(t.categories) as categories": "Every category by name, the plant's own among them",
            "p.regime": "The process regime, by the preferred prediction: the live one, or else the replay",
            "p.predicted_ppm": "Predicted P",
            "p.lower_ppm": "Lower end of the 90% interval",
            "p.upper_ppm": "Upper end of the 90% interval",
            "p.baseline_ppm": "The naive guess: a moving average of earlier lab results",
            f"{chance_sql('p', 'g.limit_ppm')} as chance_over_limit": ("Chance that P exceeds limit_ppm"),
            "p.unfamiliar": "True for a heat unlike any that the model trained on",
            "p.model_id": MODEL,
            "p.origin": ORIGIN,
            "jsonb_strip_nulls(t.inputs) as inputs": "The slag balance and every input by name, the plant's own too",
            **{f"(t.inputs ->> '{name}')::float8 as {name}": text for name, text in (_BALANCE | _INPUTS).items()},
        },
    ),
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
        f"""(select h.unit, h.heat_id, h.heat_id as heat_key, h.tapped_at, h.grade, v.*
            from heats h, lateral (
                select s.name, v.readings[s.position] as value, v.version, v.known_at
                from heats v join signals s using (unit)
                where (v.unit, v.heat_id) = (h.unit, h.heat_id) and v.readings[s.position] <> 'NaN'
                union all
                select 'p_pct', p_ppm / 10000, version, known_at from lab_results
                where (unit, heat_id) = (h.unit, h.heat_id)) v
            where {LATEST_HEAT}
            union all
            select unit, cells ->> 'heat_id', null, null, null, 'p_pct', (cells ->> 'p_pct')::float8,
                   (row_number() over (partition by unit, plain_number order by id))::integer,
                   (cells ->> 'lab_at')::timestamptz
            from waiting_rows where cells ? 'p_pct') t
           left join grades g on (g.unit, g.written) = (t.unit, t.grade)""",
        {
            "t.unit as converter": UNIT,
            f"{heat_number_sql('t.heat_id')} as heat_id": HEAT_NUMBER,
            "t.tapped_at": "Tap time; null for a lab result whose heat has not arrived",
            "coalesce(g.grade, t.grade) as grade": "Steel grade; empty if not recorded",
            "t.name as signal": SIGNAL,
            "t.value": "In the catalogue's unit; null for a lab result that was withdrawn",
            "t.version": "Rises with each correction",
            "t.known_at": "When this value became known",
            "t.heat_key": HEAT_KEY,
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
