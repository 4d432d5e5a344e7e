"""Views of a converter's predictions."""

from db.views.observations import LATEST_LAB
from db.views.view import MODEL, ORIGIN, PREFERRED, UNIT, View

# A subquery, unlike a join, costs nothing when its column is not asked for.
_GRADE = "(select grade from heats h where (h.unit, h.heat_id) = (t.unit, t.heat_id) order by version desc limit 1)"

VIEWS = [
    View(
        "phosphorus_predictions",
        "One prediction of a heat's end-point phosphorus, by origin",
        f"""phosphorus_predictions t {LATEST_LAB}
            left join phosphorus_predictions live on t.origin = 'replay' and live.origin = 'live'
                and (live.unit, live.heat_id) = (t.unit, t.heat_id)""",
        {
            "t.unit as converter": UNIT,
            "t.heat_id": "The plant's heat number",
            "t.tapped_at": "Tap time",
            "t.regime": "The heat's process regime, named by its P level",
            "t.predicted_ppm": "Predicted P",
            "t.lower_ppm": "Lower end of the 90% interval",
            "t.upper_ppm": "Upper end of the 90% interval",
            "lab.p_ppm as actual_ppm": "The latest lab result; null while pending",
            "t.model_id": MODEL,
            "t.origin": ORIGIN,
            f"{_GRADE} as grade": "Steel grade; empty if not recorded",
            "t.baseline_ppm": "The naive guess: a moving average of earlier lab results",
            "t.limit_ppm": "The grade's turndown limit: specification less reversion allowance",
            "t.chance_over_limit": "Chance that P exceeds limit_ppm",
            "t.unfamiliar": "True for a heat unlike any that the model trained on",
            "t.reasons": "The largest contributions, in words",
            "live.unit is null as preferred": PREFERRED,
        },
    ),
]
