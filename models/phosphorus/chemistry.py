"""The directions that dephosphorisation chemistry expects, to flag a learned effect that goes against them."""

import pandas as pd

MIN_DIRECTION = 0.3
MIN_SHARE = 0.02
"""Of all contributions. Smaller effects are too slight to have a direction worth a remark."""

LOWERS_P = {
    # CaO binds P in the slag.
    **dict.fromkeys(["lime_kg_t", "lime_kg", "cao_kg_t", "cao_pct", "basicity", "binary_basicity"], "cao"),
    **dict.fromkeys(["limestone_kg_t", "limestone_kg"], "limestone"),
    # FeO oxidises P.
    **dict.fromkeys(["o2_total_nm3_t", "o2_main_nm3_t", "oxygen_activity_ppm", "ore_kg_t"], "feo"),
    **dict.fromkeys(["ar_total_nm3_t", "ar_main_nm3_t"], "stirring"),
    **dict.fromkeys(["slag_kg_t", "double_slag"], "slag"),
}
RAISES_P = {"end_temp_c": "heat", "hot_metal_p_pct": "charge", "end_carbon_pct": "carbon", "sio2_pct": "silica"}
MECHANISMS = LOWERS_P | RAISES_P
"""By feature, the reason for its expected direction."""
EXPECTED = dict.fromkeys(LOWERS_P, -1) | dict.fromkeys(RAISES_P, 1)
"""By feature: -1 where more of it should lower P, and 1 where more should raise it."""


def contradicted(summary: pd.DataFrame) -> pd.Series[float]:
    """Returns, for one segment's SHAP summary, the expected direction of each effect that goes against it, or NaN."""
    expected = summary["signal"].map(EXPECTED).astype(float)
    material = summary["mean_abs_shap"] >= MIN_SHARE * summary["mean_abs_shap"].sum()
    return expected.where(material & (expected * summary["direction"] < -MIN_DIRECTION))
