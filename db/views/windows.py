"""Views of operating windows and trials."""

from db.views.view import IS_CHAMPION, MODEL, OF_MODEL, SIGNAL, UNIT, View

_WINDOW_COLUMNS = {
    "m.unit": UNIT,
    "t.regime": "The regime that the window holds for; 'all' for a furnace",
    "t.signal": SIGNAL,
    "t.low": "Lower end of the window, in signal_unit",
    "t.high": "Upper end of the window, in signal_unit",
    "t.effect": "Expected change from being inside the window, in effect_unit",
    "t.effect_low": "Lower end of the effect's interval",
    "t.effect_high": "Upper end of the effect's interval",
    "t.support": "Heats or hours inside the window",
    "t.model_id": MODEL,
    "t.label": "The signal's name in reports",
    "t.signal_unit": "Unit of low and high",
    "t.effect_unit": "Unit of the effect",
    "t.share_inside": "Share of recent heats or hours inside the window",
    "t.condition": "The hot metal for which a flux window holds, and the circumstances under which it was found",
    "t.is_advice": "False where the plant set no limit for the control, so that it is only an observation",
    "t.provisional": "True soon after a reline or another dated event",
    "t.priority": "Order in reports, 1 first",
    "t.text": "The window in words",
    "t.cost": "What following it can cost that the models do not see",
    "coalesce(t.derived_at, m.created_at) as derived_at": "When the window was derived",
}
_ADDED_COLUMNS = {
    "t.si_low_pct": "A flux window holds for hot-metal Si from this value. Null for other windows",
    "t.si_high_pct": "A flux window holds for hot-metal Si below this value",
    "t.avoidable_misses": "Misses avoided in 100 heats of the regime if all kept to it. Null without P limits",
    "t.trial_rows": "Heats or hours that a trial would take, with every second heat or day inside",
}

VIEWS = [
    View(
        "operating_windows",
        "One current operating window, from observation and not from a trial",
        "windows t join models m on m.id = t.model_id join champions c on c.model_id = m.id",
        _WINDOW_COLUMNS | _ADDED_COLUMNS,
    ),
    View(
        "operating_window_history",
        "One operating window of any model, past or present, under the limits of its time",
        f"(select *, null as replaced_at from windows union all select * from replaced_windows) t {OF_MODEL}",
        _WINDOW_COLUMNS
        | IS_CHAMPION
        | _ADDED_COLUMNS
        | {"t.replaced_at": "When the model's windows were derived again, under other limits. Null if they never were"},
    ),
    View(
        "trials",
        "One outcome of one trial in the plant file. Trials are judged after each import and retrain",
        "trial_outcomes",
        {
            "unit": UNIT,
            "name": "The trial's name in the plant file",
            "starts_at": "When the trial began",
            "ends_at": "When it ended. Null while it has no end",
            "grades": "The grades that took part. Empty means all",
            "changes": "The signals that were changed on purpose",
            "outcome": "p_ppm, misses, flux_kg, cost, steady_hours, or a signal's name",
            "effect": "The change that the trial made, in effect_unit. Null if there is nothing to compare",
            "effect_low": "Lower end of the effect's 90% interval",
            "effect_high": "Upper end of the effect's 90% interval",
            "effect_unit": "Unit of the effect",
            "rows": "The trial's heats or running hours for which the outcome is known",
            "verdict": "better, worse, higher, lower, no difference, too early or cannot tell",
            "rows_needed": "How many more heats or hours the trial needs. 0 unless it is too early",
            "text": "The outcome in words",
            "judged_at": "When the trial was last judged",
        },
    ),
]
