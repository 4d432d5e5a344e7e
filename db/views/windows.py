"""Views of operating windows."""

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
    "t.condition": "Circumstances under which the window was found",
    "t.is_advice": "False where the plant set no limit for the control, so that it is only an observation",
    "t.provisional": "True soon after a reline or another dated event",
    "t.priority": "Order in reports, 1 first",
    "t.text": "The window in words",
    "t.cost": "What following it can cost that the models do not see",
    "m.created_at as derived_at": "When the window was derived",
}

VIEWS = [
    View(
        "operating_windows",
        "One current operating window, from observation and not from a trial",
        "windows t join models m on m.id = t.model_id join champions c on c.model_id = m.id",
        _WINDOW_COLUMNS,
    ),
    View(
        "operating_window_history",
        "One operating window of any model, past or present",
        f"windows t {OF_MODEL}",
        _WINDOW_COLUMNS | IS_CHAMPION,
    ),
]
