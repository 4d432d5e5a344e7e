-- `import_number` says what brought a version: one of the unit's imports, or 0 for a pull. It is null where that is
-- not known. `heat_id` is a key, which begins with the plant's number: see plant/identity.py.
alter table furnace_readings add import_number integer;
alter table heats add import_number integer, add categories jsonb not null default '{}';
create index on heats (unit, regexp_replace(lower(split_part(heat_id, chr(9), 1) collate "C"), '^0+(?=.)', ''));
create index on heats (unit, heat_id, version) where version > 1;
alter table data_quality add import_number integer;
alter table quarantines add accepted_at timestamptz;

-- A null `p_ppm` withdraws the result. `above` marks a result such as ">0.05", and `lab_at` is the lab's own stamp.
alter table lab_results
    alter p_ppm drop not null, add above boolean not null default false, add lab_at timestamptz,
    add import_number integer;

-- A row is a lab result or an addition whose heat has not arrived, with its cells as the batch gave them.
create table waiting_rows (
    id bigint generated always as identity primary key,
    unit text not null, plain_number text not null, import_number integer, cells jsonb not null
);
create index on waiting_rows (unit, plain_number);

with early as (
    delete from lab_results t where not exists (select from heats h where (h.unit, h.heat_id) = (t.unit, t.heat_id))
    returning *
)
insert into waiting_rows (unit, plain_number, cells)
select unit, regexp_replace(lower(heat_id collate "C"), '^0+(?=.)', ''),
       jsonb_build_object('heat_id', heat_id, 'p_pct', p_ppm / 10000, 'lab_at', known_at)
from early order by heat_id, version;

-- A row is one run of `tuyere import`. `settings` says how its files were read.
create table imports (
    unit text, number integer, imported_at timestamptz not null, files text[] not null, digests text[] not null,
    settings jsonb not null, signals text[] not null, added integer not null, changed integer not null,
    first_at timestamptz, last_at timestamptz, undone_at timestamptz,
    primary key (unit, number)
);

-- A row is, in Parquet, some rows of an import that must be stored again when another import is undone.
create table import_rows (
    unit text, number integer, content bytea not null, foreign key (unit, number) references imports
);
alter table import_rows alter content set storage external;

-- A row says how a unit's tables were last read, and from when they must be read again after an undo.
create table pulls (unit text primary key, settings jsonb not null, read_again_from timestamptz);

-- The next three follow the plant file, so that the views do.

-- A row is one spelling of a grade among the stored heats.
create table grades (
    unit text, written text, grade text not null, limit_ppm float8,
    primary key (unit, written)
);

create table shift_starts (unit text, name text, starts time not null, primary key (unit, name));

-- A row is one heat's shift, and its latest inputs with the slag balance.
create table heat_details (
    unit text, heat_id text, shift text not null, categories jsonb not null, inputs jsonb not null,
    primary key (unit, heat_id)
);
