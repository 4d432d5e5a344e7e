-- A row is the plant file's entry for one unit, as the derived tables last followed it.
create table applied_settings (unit text primary key, settings_hash text not null);

-- +1 or -1 where the model's effect contradicts the chemistry, which expects that sign.
alter table shap_summaries add column expected_direction integer;
update shap_summaries set expected_direction = -sign(direction) where starts_with(note, 'Against');

alter table decisions drop constraint decisions_action_check, add constraint decisions_action_check check (
    action in ('promoted', 'rejected', 'kept', 'held', 'pinned', 'unpinned', 'rolled back', 'withdrawn'));

-- For a recent period of the views, and for the email that still waits.
create index on models (unit, created_at);
create index on decisions (unit, decided_at);
create index on messages (created_at);
create index on deliveries (status);
