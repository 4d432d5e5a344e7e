-- Reports read a furnace's hours from here, so each holds the mean of every signal. They are derived again at the
-- first command after this migration.
alter table furnace_hours add column mean_24h float8, add column signals json;

alter table warnings add column value float8, add column reference float8;
