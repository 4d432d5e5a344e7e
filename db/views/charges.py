"""The view of advice on the charge."""

from db.views.observations import CURRENT_HEAT, HEAT_KEY, HEAT_NUMBER, heat_number_sql
from db.views.view import MODEL, ORIGIN, PREFERRED, SIGNAL, UNIT, View

VIEWS = [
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
