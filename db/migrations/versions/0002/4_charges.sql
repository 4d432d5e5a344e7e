-- A row is what one predicted heat would have been advised before its blow, or in `status` why nothing. `version` is
-- that of the heat's record, `basis` a hash of the prices and limits, and the arrays have an entry a priced control.
create table heat_charges (
    unit text, heat_id text, origin text, model_id bigint not null references models,
    version integer not null, basis text not null, status text not null,
    signals text[] not null, charged float8[] not null, advised float8[] not null, usual float8[] not null,
    predicted_ppm float8, chance_advised float8, chance_charged float8, chance_gap_error float8,
    primary key (unit, heat_id, origin),
    foreign key (unit, heat_id, origin) references phosphorus_predictions on delete cascade
);

-- A row is what the advice learned from a model's training heats, with the table for the pulpit. Both can be made again.
create table charge_models (
    model_id bigint primary key references models on delete cascade,
    unit text not null, basis text not null, state json not null, charge_table json not null
);

-- A row is a heat whose advice may be missing or out of date. It has no key, so that no writer waits for another.
create table advice_reviews (unit text not null, heat_id text not null);
