-- Each prediction keeps its distribution, so that its chance follows a changed limit: 199 quantiles, in tenths of a ppm.
-- Those at turndown come from a prediction without the weights of steel and slag. Earlier rows have none.
alter table phosphorus_predictions
    add expected_ppm float8, add quantiles smallint[], add turndown_quantiles smallint[];

-- For looking a heat up by the plant's number.
create index on phosphorus_predictions (unit, split_part(heat_id, chr(9), 1));
