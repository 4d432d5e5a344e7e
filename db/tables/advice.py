"""Operating windows and trials."""

from sqlalchemy import BigInteger, Boolean, Double, Integer, Text
from sqlalchemy.dialects.postgresql import ARRAY

from db.tables import Time, declare

_EFFECT = dict.fromkeys(["effect", "effect_low", "effect_high"], Double)
_WINDOW = {
    "model_id": BigInteger,
    **dict.fromkeys(["regime", "signal", "label", "signal_unit", "effect_unit", "condition", "text", "cost"], Text),
    **dict.fromkeys(["low", "high", "lowest", "highest", "si_low_pct", "si_high_pct"], Double),
    **dict.fromkeys(["share_inside", "avoidable_misses", *_EFFECT], Double),
    **dict.fromkeys(["support", "priority", "trial_rows"], Integer),
    **dict.fromkeys(["is_advice", "provisional"], Boolean),
}
windows = declare("windows", **_WINDOW, derived_at=Time)
replaced_windows = declare("replaced_windows", **_WINDOW, derived_at=Time, replaced_at=Time)
trial_outcomes = declare(
    "trial_outcomes",
    **dict.fromkeys(["unit", "name", "outcome", "effect_unit", "verdict", "text"], Text),
    **_EFFECT,
    starts_at=Time,
    ends_at=Time,
    grades=ARRAY(Text),
    changes=ARRAY(Text),
    rows=Integer,
    rows_needed=Integer,
    judged_at=Time,
)
