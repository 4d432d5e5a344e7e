"""The views of schema `tuyere`: the product's SQL interface. Each column is declared once, with its meaning.

They are replaced after every migration, so a change here needs a revision, and new columns go last.
"""

from dataclasses import dataclass

from psycopg import errors, sql
from sqlalchemy import Connection

from db.engine import driver

READER_ROLE = "tuyere_reader"


@dataclass(frozen=True)
class View:
    name: str
    row: str
    source: str
    columns: dict[str, str]
    """The meaning of each select-list entry, whose last word is the column's name."""


_UNIT = "The unit's name in the plant file"
_ORIGIN = "live: made as the plant ran. replay: made afterwards, by validation, a backtest or catching up"
_PREFERRED = "False for a replay that has a live twin. Filter on it to count each once"
_MODEL = "The model, in tuyere.models"
_SIGNAL = "The signal's catalogue or plant-file name"
_SEGMENT = "A forecast horizon such as '4 h', a regime, or 'all'"
_IS_CHAMPION = {"c.unit is not null as is_champion": "Whether the model serves now"}
_OF_MODEL = "join models m on m.id = t.model_id left join champions c on c.model_id = m.id"
# `version > 1` lets the planner use the small index of corrections.
_LATEST_LAB = """left join lab_results lab on (lab.unit, lab.heat_id) = (t.unit, t.heat_id) and not exists (
    select from lab_results n
    where (n.unit, n.heat_id) = (lab.unit, lab.heat_id) and n.version > lab.version and n.version > 1)"""
_LATEST_HEAT = """not exists (
    select from heats n where (n.unit, n.heat_id) = (h.unit, h.heat_id) and n.version > h.version)"""
# A subquery, unlike a join, costs nothing when its column is not asked for.
_GRADE = "(select grade from heats h where (h.unit, h.heat_id) = (t.unit, t.heat_id) order by version desc limit 1)"

_WINDOW_COLUMNS = {
    "m.unit": _UNIT,
    "t.regime": "The regime that the window holds for; 'all' for a furnace",
    "t.signal": _SIGNAL,
    "t.low": "Lower end of the window, in signal_unit",
    "t.high": "Upper end of the window, in signal_unit",
    "t.effect": "Expected change from being inside the window, in effect_unit",
    "t.effect_low": "Lower end of the effect's interval",
    "t.effect_high": "Upper end of the effect's interval",
    "t.support": "Heats or hours inside the window",
    "t.model_id": _MODEL,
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
        "permeability_predictions",
        "One prediction of a furnace's permeability index, by origin, issue time and horizon",
        """permeability_predictions t
           left join furnace_hours h on (h.unit, h.hour) = (t.unit, t.target_time) and h.state = 'running'
           left join permeability_predictions live on t.origin = 'replay' and live.origin = 'live'
               and (live.unit, live.issued_at, live.horizon_h) = (t.unit, t.issued_at, t.horizon_h)""",
        {
            "t.unit as furnace": _UNIT,
            "t.issued_at": "The last input hour",
            "t.target_time": "issued_at plus the horizon",
            "t.horizon_h": "Hours ahead; 0 is the same-hour estimate",
            "t.predicted": "The predicted index",
            "t.lower": "Lower end of the 90% interval",
            "t.upper": "Upper end of the 90% interval",
            "h.permeability as actual": "The measured index; null until known, and in stoppages and restarts",
            "t.model_id": _MODEL,
            "t.origin": _ORIGIN,
            "t.baseline": "The naive guess: the last value repeated",
            "t.band_low": "Lower edge of the band when issued",
            "t.band_high": "Upper edge of the band when issued",
            "t.chance_low": "Chance that the index is below the band (tight)",
            "t.chance_high": "Chance that the index is above the band (possible channelling)",
            "live.unit is null as preferred": _PREFERRED,
        },
    ),
    View(
        "phosphorus_predictions",
        "One prediction of a heat's end-point phosphorus, by origin",
        f"""phosphorus_predictions t {_LATEST_LAB}
            left join phosphorus_predictions live on t.origin = 'replay' and live.origin = 'live'
                and (live.unit, live.heat_id) = (t.unit, t.heat_id)""",
        {
            "t.unit as converter": _UNIT,
            "t.heat_id": "The plant's heat number",
            "t.tapped_at": "Tap time",
            "t.regime": "The heat's process regime, named by its P level",
            "t.predicted_ppm": "Predicted P",
            "t.lower_ppm": "Lower end of the 90% interval",
            "t.upper_ppm": "Upper end of the 90% interval",
            "lab.p_ppm as actual_ppm": "The latest lab result; null while pending",
            "t.model_id": _MODEL,
            "t.origin": _ORIGIN,
            f"{_GRADE} as grade": "Steel grade; empty if not recorded",
            "t.baseline_ppm": "The naive guess: a moving average of earlier lab results",
            "t.limit_ppm": "The grade's turndown limit: specification less reversion allowance",
            "t.chance_over_limit": "Chance that P exceeds limit_ppm",
            "t.unfamiliar": "True for a heat unlike any that the model trained on",
            "t.reasons": "The largest contributions, in words",
            "live.unit is null as preferred": _PREFERRED,
        },
    ),
    View(
        "operating_windows",
        "One current operating window, from observation and not from a trial",
        "windows t join models m on m.id = t.model_id join champions c on c.model_id = m.id",
        _WINDOW_COLUMNS,
    ),
    View(
        "operating_window_history",
        "One operating window of any model, past or present",
        f"windows t {_OF_MODEL}",
        _WINDOW_COLUMNS | _IS_CHAMPION,
    ),
    View(
        "warnings",
        "One kind of warning for one furnace hour, by origin",
        "warnings t",
        {
            "t.unit as furnace": _UNIT,
            "t.issued_at": "The last input hour, or for stale data the hour that has no forecast",
            "t.kind": "tight, channelling, high_pressure_drop, reduced_wind or no_forecast",
            "t.chance": "Chance of leaving the band, where the warning comes from a forecast",
            "t.message": "The warning and its reasons, in words",
            "t.model_id": _MODEL,
            "t.origin": _ORIGIN,
            """t.origin = 'live' or not exists (select from permeability_predictions p
                   where (p.unit, p.issued_at, p.origin) = (t.unit, t.issued_at, 'live'))
               and not exists (select from warnings w
                   where (w.unit, w.issued_at, w.kind, w.origin) = (t.unit, t.issued_at, t.kind, 'live'))
               as preferred""": "False for a replay of an hour that was also scored live",
        },
    ),
    View(
        "shap_summaries",
        "How much one signal moves one model's predictions",
        f"shap_summaries t {_OF_MODEL}",
        {
            "m.unit": _UNIT,
            "t.model_id": _MODEL,
            "t.segment": _SEGMENT,
            "t.signal": _SIGNAL,
            "t.label": "The signal's name in reports",
            "t.mean_abs_shap": "Mean absolute contribution, in index units or ppm",
            "t.direction": "Rank correlation of the signal's value with its contribution",
            "t.note": "Says where an effect contradicts the chemistry",
            **_IS_CHAMPION,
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
            "t.unit": _UNIT,
            "t.issued_at": "A furnace prediction's last input hour, or a heat's tap time",
            "t.horizon_h": "Hours ahead; null for a heat",
            "t.heat_id": "The plant's heat number; null for a furnace",
            "t.origin": _ORIGIN,
            "t.model_id": _MODEL,
            "part.signal": "A signal, 'base', or a named part of the model such as the lab correction",
            "part.value as shap": "The contribution, in index units or ppm",
        },
    ),
    View(
        "models",
        "One fitted model",
        """models m join models s on s.id = coalesce(m.search_model_id, m.id)
           left join champions c on c.model_id = m.id
           left join lateral (select * from decisions where model_id = m.id order by id desc limit 1) d on true""",
        {
            "m.id as model_id": "The model's number",
            "m.unit": _UNIT,
            "m.purpose": "service, as-of, backtest, or validation (forward folds, each fitted on earlier rows only)",
            **_IS_CHAMPION,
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
            "t.unit": _UNIT,
            "t.model_id": _MODEL,
            "t.decided_at": "When it was decided",
            "t.action": "promoted, rejected, kept (the new data failed its checks), held (another model is pinned), "
            "pinned, unpinned or rolled back",
            "t.reason": "Why",
        },
    ),
    View(
        "model_metrics",
        "One candidate's or baseline's errors on forward folds, in index units or ppm",
        f"model_metrics t {_OF_MODEL}",
        {
            "m.unit": _UNIT,
            "t.model_id": _MODEL,
            "t.stage": "search (all candidates) or validation (the refitted recipe)",
            "t.segment": _SEGMENT,
            "t.candidate": "The method scored",
            "t.served": "Whether it is the method that the model uses",
            "t.rows": "Rows scored",
            "t.rmse": "Root mean square error",
            "t.mae": "Mean absolute error",
            "t.r2": "Coefficient of determination",
            "t.bias": "Mean of predicted minus actual",
            "t.hit_rate": "Share of heats within the regime's tolerance",
            "t.coverage": "Share of rows inside the 90% interval",
            **_IS_CHAMPION,
        },
    ),
    View(
        "drift",
        "Whether one signal, or the model's error, had drifted at one retrain",
        f"drift t {_OF_MODEL}",
        {
            "m.unit": _UNIT,
            "t.model_id": _MODEL,
            "m.created_at as checked_at": "When it was checked",
            "t.signal": f"{_SIGNAL}, or 'error'",
            "t.status": "stable, drifted, too few rows, constant or no data",
            "t.shift": "Size of the recent change",
            't."limit" as shift_limit': "The size beyond which it counts as drift",
            "t.detail": "The finding in words",
            **_IS_CHAMPION,
        },
    ),
    View(
        "data_quality",
        "One kind of problem with one signal, as an import, a pull or a check found it",
        "data_quality t",
        {
            "t.unit": _UNIT,
            "t.found_at": "When it was found",
            "t.source": "The file, table or check",
            "t.signal": f"{_SIGNAL}; empty if whole rows are concerned",
            "t.problem": "What is wrong",
            "t.count": "Values or rows concerned",
            "t.since": "When it began, if known",
            "t.detail": "Examples or explanation",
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
    View(
        "furnace_hours",
        "One hour of one furnace, averaged over the hour that ends at its stamp",
        "furnace_hours t",
        {
            "t.unit as furnace": _UNIT,
            "t.hour": "End of the hour",
            "t.state": "running, stopped, restart or missing",
            "t.permeability": "The index, measured or derived from flow and pressure drop",
            "t.blast_flow_nm3_min": "Blast flow",
            "t.pressure_drop_kpa": "Pressure drop",
            "t.band_low": "Lower edge of the band",
            "t.band_high": "Upper edge of the band",
        },
    ),
    View(
        "furnace_readings",
        "One version of one stored furnace value. The highest version of a time and signal is current",
        "furnace_readings t join signals s on s.unit = t.unit where t.readings[s.position] <> 'NaN'",
        {
            "t.unit as furnace": _UNIT,
            "t.at as time": "The reading's stamp",
            "s.name as signal": _SIGNAL,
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
        + _LATEST_HEAT,
        {
            "t.unit as converter": _UNIT,
            "t.heat_id": "The plant's heat number",
            "h.tapped_at": "Tap time; null for a lab result whose heat has not arrived",
            "h.grade": "Steel grade; empty if not recorded",
            "t.name as signal": _SIGNAL,
            "t.value": "In the catalogue's unit",
            "t.version": "Rises with each correction",
            "t.known_at": "When this value became known",
        },
    ),
]


def create_views(connection: Connection) -> None:
    session = driver(connection)
    session.execute("create schema if not exists tuyere")
    for view in VIEWS:
        session.execute(
            f"create or replace view tuyere.{view.name} as select {', '.join(view.columns)} from {view.source}"
        )
        session.execute(sql.SQL("comment on view {} is {}").format(sql.Identifier("tuyere", view.name), view.row))
        for entry, meaning in view.columns.items():
            column = sql.Identifier("tuyere", view.name, entry.split()[-1].rpartition(".")[2])
            session.execute(sql.SQL("comment on column {} is {}").format(column, meaning))
    grant_reader(connection)


def grant_reader(connection: Connection) -> bool:
    """Lets the reader role see the views. False if it does not exist and this user may not create it."""
    session = driver(connection)
    try:
        with session.transaction():
            session.execute(f"create role {READER_ROLE} nologin")
    except (errors.DuplicateObject, errors.UniqueViolation, errors.InsufficientPrivilege):
        if not session.execute("select 1 from pg_roles where rolname = %s", (READER_ROLE,)).fetchone():
            return False
    session.execute(f"grant usage on schema tuyere to {READER_ROLE}")
    session.execute(f"grant select on all tables in schema tuyere to {READER_ROLE}")
    return True
