"""The chance that a stored prediction gives of exceeding a limit, which may have changed since it was made."""

from math import log

STEPS_PER_PPM = 10
"""Quantiles are stored as small integers, at a quarter of the size of floats."""


def quantile_chance_sql(quantiles: str, limit: str) -> str:
    """Returns the SQL of `Spread.chance_above` for stored quantiles."""
    below = f"width_bucket({STEPS_PER_PPM} * {limit}, {quantiles}::float8[])"
    return f"1 - ({below} + 0.5::float8) / (cardinality({quantiles}) + 1)"


def chance_sql(prediction: str, limit: str) -> str:
    """Returns the SQL for the chance that the row of `phosphorus_predictions` with this alias gives of the limit.

    A row without quantiles gets the log-logistic curve through its prediction and the nearer end of its interval.
    """
    p = prediction
    end = f"case when {limit} > {p}.predicted_ppm then {p}.upper_ppm else {p}.lower_ppm end"
    distance = f"ln({limit} / {p}.predicted_ppm) / greatest(abs(ln({end} / {p}.predicted_ppm)), 1e-6)"
    return f"""case when {limit} = {p}.limit_ppm then {p}.chance_over_limit
        when {p}.quantiles is not null then {quantile_chance_sql(f"{p}.quantiles", limit)}
        when {limit} > 0 and {p}.lower_ppm > 0
        then 1 / (1 + exp({log(95 / 5)} * least(greatest({distance}, -2), 2))) end"""
