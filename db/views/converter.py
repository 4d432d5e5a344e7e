"""Views of a converter's predictions, and of the advice on its charge."""

from db.views.chances import chance_sql, quantile_chance_sql
from db.views.observations import CURRENT_HEAT, HEAT_KEY, HEAT_NUMBER, LATEST_LAB, heat_number_sql
from db.views.view import MODEL, ORIGIN, PREFERRED, SIGNAL, UNIT, View

VIEWS = [
    View(
        "phosphorus_predictions",
        "One prediction of a heat's end-point phosphorus, by origin",
        f"""phosphorus_predictions t {LATEST_LAB} {CURRENT_HEAT}
            left join phosphorus_predictions live on t.origin = 'replay' and live.origin = 'live'
                and (live.unit, live.heat_id) = (t.unit, t.heat_id)""",
        {
            "t.unit as converter": UNIT,
            f"{heat_number_sql('t.heat_id')} as heat_id": HEAT_NUMBER,
            "t.tapped_at": "Tap time",
            "t.regime": "The heat's process regime, named by its P level",
            "t.predicted_ppm": "Predicted P: the median",
            "t.lower_ppm": "Lower end of the 90% interval",
            "t.upper_ppm": "Upper end of the 90% interval",
            "lab.p_ppm as actual_ppm": "The latest lab result; null while pending",
            "t.model_id": MODEL,
            "t.origin": ORIGIN,
            "g.grade": "Steel grade; empty if not recorded",
            "t.baseline_ppm": "The naive guess: a moving average of earlier lab results",
            "g.limit_ppm": "The turndown limit that the plant file now gives the heat's present grade",
            f"{chance_sql('t', 'g.limit_ppm')} as chance_over_limit": "Chance that P exceeds limit_ppm",
            "t.unfamiliar": "True for a heat unlike any that the model trained on",
            "t.reasons": "What sets the heat apart from its grade's usual one, in words",
            "live.unit is null as preferred": PREFERRED,
            "t.heat_id as heat_key": HEAT_KEY,
            "t.expected_ppm": "The mean of the predicted distribution, for sums and costs",
            f"{quantile_chance_sql('t.turndown_quantiles', 'g.limit_ppm')} as chance_at_turndown": (
                "The chance from what is known at turndown: without the weights of steel and slag"
            ),
        },
    ),
    View(
        "charge_advice",
        "What one finished heat would have been advised for one priced control, from what was known before its blow",
        f"""heat_charges t {CURRENT_HEAT}
            left join heat_charges live on t.origin = 'replay' and live.origin = 'live'
                and (live.unit, live.heat_id) = (t.unit, t.heat_id)
            cross join unnest(t.signals, t.charged, t.advised, t.usual) c(signal, charged, advised, usual)
            where c.advised <> 'NaN'""",
        {
            "t.unit as converter": UNIT,
            f"{heat_number_sql('t.heat_id')} as heat_id": HEAT_NUMBER,
            "t.origin": ORIGIN,
            "c.signal": SIGNAL,
            "nullif(c.charged, 'NaN') as charged": "What the heat had, in the signal's stored unit",
            "c.advised": "What it would have been advised",
            "c.usual": "What like heats were getting at the time",
            "h.tapped_at": "Tap time",
            "g.grade": "Steel grade; empty if not recorded",
            "t.status": "cheapest; least_risky if no charge was safe enough; needs_trial if no control could be moved",
            "t.predicted_ppm": "Predicted P with the advised charge",
            "t.chance_advised": "Chance of going over the P limit with the advised charge",
            "t.chance_charged": "The same with the charge as made; null if an amount is blank or looks mistyped",
            "t.model_id": MODEL,
            "live.unit is null as preferred": PREFERRED,
            "t.heat_id as heat_key": HEAT_KEY,
        },
    ),
]
