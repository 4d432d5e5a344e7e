-- Windows and trials.

alter table windows
    add si_low_pct float8, add si_high_pct float8, add avoidable_misses float8, add trial_rows integer,
    add lowest float8, add highest float8,  -- what all the limits together allow
    add derived_at timestamptz;  -- null if it came with its model

-- A row is a window that a change of limits put out of force.
create table replaced_windows (like windows, replaced_at timestamptz not null);

-- A row is one outcome of one trial of the plant file, as it was last judged.
create table trial_outcomes (
    unit text, name text, outcome text, starts_at timestamptz not null, ends_at timestamptz,
    grades text[] not null, changes text[] not null, effect float8, effect_low float8, effect_high float8,
    effect_unit text not null, rows integer not null, verdict text not null, rows_needed integer not null,
    text text not null, judged_at timestamptz not null,
    primary key (unit, name, outcome)
);
