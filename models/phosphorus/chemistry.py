"""The directions that dephosphorisation chemistry expects, to flag a learned effect that goes against them."""

import pandas as pd

MIN_DIRECTION = 0.3
MIN_SHARE = 0.02
"""Of all contributions. Smaller effects are too slight to have a direction worth a remark."""

LOWERS_P = {
    **dict.fromkeys(["lime_kg_t", "lime_kg", "cao_kg_t", "cao_pct", "basicity"], "CaO binds P in the slag"),
    **dict.fromkeys(["limestone_kg_t", "limestone_kg"], "it brings CaO, though its calcination also takes heat"),
    **dict.fromkeys(["o2_total_nm3_t", "o2_main_nm3_t", "oxygen_activity_ppm", "ore_kg_t"], "FeO oxidises P"),
    **dict.fromkeys(["ar_total_nm3_t", "ar_main_nm3_t"], "stirring brings metal and slag together"),
    **dict.fromkeys(["slag_kg_t", "double_slag"], "more slag carries more P away"),
}
RAISES_P = {
    "end_temp_c": "the reaction gives off heat, so a hotter bath holds more P",
    "hot_metal_p_pct": "more P is charged",
    "end_carbon_pct": "a bath with more carbon is less oxidised",
    "sio2_pct": "silica ties up CaO",
}


def notes(summary: pd.DataFrame) -> list[str]:
    """For each row of one segment's SHAP summary: the contradiction in words, or ""."""
    material = summary["mean_abs_shap"] >= MIN_SHARE * summary["mean_abs_shap"].sum()
    return [_note(*row) for row in zip(summary["signal"], summary["direction"].where(material), strict=True)]


def _note(signal: str, direction: float) -> str:
    if signal in LOWERS_P and direction > MIN_DIRECTION:
        return f"Against chemistry: more goes with higher P here, but {LOWERS_P[signal]}."
    if signal in RAISES_P and direction < -MIN_DIRECTION:
        return f"Against chemistry: more goes with lower P here, but {RAISES_P[signal]}."
    return ""
