-- What the plant measured. Rows are only ever added.

-- Where a signal stands in the `readings` arrays of its unit, counting from 1.
create table signals (
    unit text, name text, position integer not null,
    primary key (unit, name), unique (unit, position)
);

-- A row is one version of one reading time. It holds only the values that it brings, and NaN for the rest.
create table furnace_readings (
    unit text, at timestamptz, version integer, known_at timestamptz not null, readings float8[] not null,
    primary key (unit, at, version)
);

-- A row is one version of one heat, with `readings` as above.
create table heats (
    unit text, heat_id text, version integer, known_at timestamptz not null,
    tapped_at timestamptz not null, grade text not null, readings float8[] not null,
    primary key (unit, heat_id, version)
);
create index on heats (unit, tapped_at);

-- A row is one version of one heat's lab P. `known_at` is null until the heat, and so its tap time, arrives.
create table lab_results (
    unit text, heat_id text, version integer, known_at timestamptz, p_ppm float8 not null,
    primary key (unit, heat_id, version)
);
create index on lab_results (unit, heat_id, version) where version > 1;

-- A row is one furnace hour, derived from the latest readings for the views.
create table furnace_hours (
    unit text, hour timestamptz, state text not null, permeability float8,
    blast_flow_nm3_min float8, pressure_drop_kpa float8, band_low float8, band_high float8,
    primary key (unit, hour)
);

-- A row is one kind of problem with one signal, as an import, a pull or a nightly check found it.
create table data_quality (
    unit text not null, found_at timestamptz not null, source text not null, signal text not null,
    problem text not null, count integer not null, since timestamptz, detail text not null
);
create index on data_quality (unit, found_at);

-- A row is a stretch of one signal that failed the checks before training. Its values within [low, high] are
-- hidden from the models, so a correction lifts it.
create table quarantines (
    unit text, signal text, first_at timestamptz, last_at timestamptz not null, low float8 not null,
    high float8 not null, found_at timestamptz not null,
    primary key (unit, signal, first_at)
);

-- Models. A record is never deleted; retention empties `state` and drops `estimators` and bulky findings.

create table models (
    id bigint generated always as identity primary key,
    unit text not null,
    purpose text not null check (purpose in ('service', 'as-of', 'backtest', 'validation')),
    created_at timestamptz not null,
    format_version integer not null,
    recipe jsonb not null,
    state json,
    search_model_id bigint references models,  -- whose search chose the recipe; null if this model's own
    search_reason text not null,
    trained_from timestamptz not null,
    trained_until timestamptz not null,
    known_until timestamptz not null,  -- the latest `known_at` of anything that it saw
    training_rows integer not null,
    history_rows integer not null,  -- readings or heats given to the fit, before any were left out
    data_hash text not null,
    settings_hash text not null,
    seed integer not null,
    libraries jsonb not null
);
create index on models (unit, id);

create table estimators (
    model_id bigint references models, name text, format text not null, content bytea not null,
    primary key (model_id, name)
);

-- A row is one table for the reports, in Parquet.
create table findings (
    model_id bigint references models, name text, content bytea not null,
    primary key (model_id, name)
);

create table champions (
    unit text primary key, model_id bigint not null references models, pinned boolean not null
);

create table decisions (
    id bigint generated always as identity primary key,
    unit text not null, model_id bigint not null references models, decided_at timestamptz not null,
    action text not null check (action in ('promoted', 'rejected', 'kept', 'held', 'pinned', 'unpinned', 'rolled back')),
    reason text not null
);
create index on decisions (model_id);

create table model_metrics (
    model_id bigint not null references models, stage text not null check (stage in ('search', 'validation')),
    segment text not null, candidate text not null, served boolean not null, rows integer not null,
    rmse float8, mae float8, r2 float8, bias float8, hit_rate float8, coverage float8
);
create index on model_metrics (model_id);

create table shap_summaries (
    model_id bigint not null references models, segment text not null, signal text not null, label text not null,
    mean_abs_shap float8 not null, direction float8, note text not null
);
create index on shap_summaries (model_id);

create table windows (
    model_id bigint not null references models, regime text not null, signal text not null, label text not null,
    signal_unit text, low float8, high float8, effect float8, effect_low float8, effect_high float8,
    effect_unit text, support integer, share_inside float8, condition text, is_advice boolean,
    provisional boolean, priority integer, text text, cost text
);
create index on windows (model_id);

create table drift (
    model_id bigint not null references models, signal text not null, status text not null,
    shift float8, "limit" float8, detail text
);
create index on drift (model_id);

-- Predictions.

-- The names of the entries of a `shap` array, stored once.
create table shap_layouts (id uuid primary key, names text[] not null);

create table permeability_predictions (
    unit text, issued_at timestamptz, horizon_h integer, origin text check (origin in ('live', 'replay')),
    target_time timestamptz not null, predicted float8 not null, lower float8, upper float8, baseline float8,
    band_low float8, band_high float8, chance_low float8, chance_high float8,
    model_id bigint not null references models, shap_layout uuid not null, shap float8[] not null,
    primary key (unit, issued_at, horizon_h, origin)
);
create index on permeability_predictions (target_time);

create table phosphorus_predictions (
    unit text, heat_id text, origin text check (origin in ('live', 'replay')),
    tapped_at timestamptz not null, regime text not null, predicted_ppm float8 not null, lower_ppm float8,
    upper_ppm float8, baseline_ppm float8, limit_ppm float8, chance_over_limit float8,
    unfamiliar boolean not null, reasons text not null,
    model_id bigint not null references models, shap_layout uuid not null, shap float8[] not null,
    primary key (unit, heat_id, origin)
);
create index on phosphorus_predictions (unit, tapped_at);
create index on phosphorus_predictions (tapped_at);

create table warnings (
    unit text, issued_at timestamptz, kind text, origin text check (origin in ('live', 'replay')),
    chance float8, message text not null, model_id bigint not null references models,
    primary key (unit, issued_at, kind, origin)
);

-- Operation.

-- A row is one period for which the service has issued its report.
create table issued_reports (
    kind text, period_end timestamptz, issued_at timestamptz not null, path text not null, verdict text not null,
    primary key (kind, period_end)
);

-- A row is one email. Its key names the occasion, so that it is queued once.
create table messages (
    key text primary key, kind text not null, created_at timestamptz not null, subject text not null,
    body text not null, attachment_name text, attachment bytea
);

create table deliveries (
    message_key text references messages, recipient text,
    status text not null check (status in ('pending', 'sent', 'saved', 'failed')),
    attempts integer not null default 0, last_attempt_at timestamptz, detail text not null default '',
    primary key (message_key, recipient)
);

-- A row is the latest outcome of one step for one unit ('' for the whole plant).
create table step_outcomes (
    step text, unit text, finished_at timestamptz not null, error text, failing_since timestamptz,
    primary key (step, unit)
);
