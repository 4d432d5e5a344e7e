"""Views of the service's own work: models, their explanations, and email."""

from db.views.observations import HEAT_KEY, heat_number_sql
from db.views.view import IS_CHAMPION, MODEL, OF_MODEL, ORIGIN, SEGMENT, SIGNAL, UNIT, View

VIEWS = [
    View(
        "models",
        "One fitted model",
        """models m join models s on s.id = coalesce(m.search_model_id, m.id)
           left join champions c on c.model_id = m.id
           left join lateral (select * from decisions where model_id = m.id order by id desc limit 1) d on true""",
        {
            "m.id as model_id": "The model's number",
            "m.unit": UNIT,
            "m.purpose": "service, as-of, backtest, or validation (forward folds, each fitted on earlier rows only)",
            **IS_CHAMPION,
            "coalesce(c.pinned, false) as pinned": "Whether nightly refits are kept from replacing it",
            "m.created_at": "When it was fitted",
            "m.recipe ->> 'summary' as summary": "The recipe in a phrase",
            "m.trained_from": "The earliest training row",
            "m.trained_until": "The latest training target; for validation, the end of the first fold's training",
            "m.training_rows": "Hours or heats trained on",
            "d.action as decision": "The latest decision about it",
            "d.reason as decision_reason": "Why that was decided",
            "s.id as search_model_id": "The model whose search chose the recipe",
            "s.search_reason": "Why the search chose the recipe",
            "m.recipe": "Features, preprocessing and parameters",
            "m.format_version": "Version of the stored form",
            "m.data_hash": "SHA-256 of the training data, the unit's settings and the library versions",
            "m.seed": "Random seed",
            "m.libraries": "Library versions that fitted it",
            "m.state is not null as can_serve": "False once retention has dropped its estimators",
        },
    ),
    View(
        "model_decisions",
        "One promotion, rejection, pin or rollback",
        "decisions t",
        {
            "t.unit": UNIT,
            "t.model_id": MODEL,
            "t.decided_at": "When it was decided",
            "t.action": "promoted, rejected, kept (the new data failed its checks), held (another model is pinned), "
            "pinned, unpinned, rolled back or withdrawn (it rested on data that was taken back)",
            "t.reason": "Why",
        },
    ),
    View(
        "model_metrics",
        "One candidate's or baseline's errors on forward folds, in index units or ppm",
        f"model_metrics t {OF_MODEL}",
        {
            "m.unit": UNIT,
            "t.model_id": MODEL,
            "t.stage": "search (all candidates) or validation (the refitted recipe)",
            "t.segment": SEGMENT,
            "t.candidate": "The method scored",
            "t.served": "Whether it is the method that the model uses",
            "t.rows": "Rows scored",
            "t.rmse": "Root mean square error",
            "t.mae": "Mean absolute error",
            "t.r2": "Coefficient of determination",
            "t.bias": "Mean of predicted minus actual",
            "t.hit_rate": "Share of heats within the regime's tolerance",
            "t.coverage": "Share of rows inside the 90% interval",
            **IS_CHAMPION,
        },
    ),
    View(
        "drift",
        "Whether one signal, or the model's error, had drifted at one retrain",
        f"drift t {OF_MODEL}",
        {
            "m.unit": UNIT,
            "t.model_id": MODEL,
            "m.created_at as checked_at": "When it was checked",
            "t.signal": f"{SIGNAL}, or 'error'",
            "t.status": "stable, drifted, too few rows, constant or no data",
            "t.shift": "Size of the recent change",
            't."limit" as shift_limit': "The size beyond which it counts as drift",
            "t.detail": "The finding in words",
            **IS_CHAMPION,
        },
    ),
    View(
        "shap_summaries",
        "How much one signal moves one model's predictions",
        f"shap_summaries t {OF_MODEL}",
        {
            "m.unit": UNIT,
            "t.model_id": MODEL,
            "t.segment": SEGMENT,
            "t.signal": SIGNAL,
            "t.label": "The signal's name in reports",
            "t.mean_abs_shap": "Mean absolute contribution, in index units or ppm",
            "t.direction": "Rank correlation of the signal's value with its contribution",
            "t.note": "Says where an effect contradicts the chemistry",
            **IS_CHAMPION,
        },
    ),
    View(
        "shap_values",
        "One contribution to one prediction. A prediction's rows, 'base' among them, sum to it",
        """(select unit, issued_at, horizon_h, null as heat_id, origin, model_id, shap_layout, shap
            from permeability_predictions
            union all
            select unit, tapped_at, null, heat_id, origin, model_id, shap_layout, shap from phosphorus_predictions) t
           join shap_layouts l on l.id = t.shap_layout
           cross join unnest(l.names, t.shap) as part (signal, value) where part.value <> 0 or part.signal = 'base'""",
        {
            "t.unit": UNIT,
            "t.issued_at": "A furnace prediction's last input hour, or a heat's tap time",
            "t.horizon_h": "Hours ahead; null for a heat",
            f"{heat_number_sql('t.heat_id')} as heat_id": "The plant's heat number; null for a furnace",
            "t.origin": ORIGIN,
            "t.model_id": MODEL,
            "part.signal": "A signal, 'base', or a named part of the model such as the lab correction",
            "part.value as shap": "The contribution, in index units or ppm",
            "t.heat_id as heat_key": HEAT_KEY,
        },
    ),
    View(
        "report_deliveries",
        "One email to one recipient",
        "deliveries t join messages m on m.key = t.message_key",
        {
            "m.kind": "shift, monthly, warning or alert",
            "m.key as occasion": "The period or episode that the email is about",
            "m.subject": "The subject line",
            "m.created_at": "When it was queued",
            "t.recipient": "The address",
            "t.status": "sent, saved (as .eml, with no server set), pending (will be retried) or failed (given up)",
            "t.attempts": "Attempts so far",
            "t.last_attempt_at": "Time of the latest attempt",
            "t.detail": "The server's refusal, or where the message was saved",
        },
    ),
]
