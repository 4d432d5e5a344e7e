-- Reports read a furnace's hours from here, so each holds the mean of every signal. They are derived again at the
-- first command after this migration.
alter table furnace_hours add column mean_24h float8, add column signals json;

alter table warnings add column value float8, add column reference float8;

-- A row is one upset, wind cut or stoppage, derived from the hours.
create table furnace_episodes (
    unit text, kind text, started_at timestamptz, ended_at timestamptz not null, hours integer not null, side text,
    depth_pct float8, lost_wind_nm3 float8,
    primary key (unit, started_at, kind)
);
create index on furnace_episodes (unit, ended_at);
