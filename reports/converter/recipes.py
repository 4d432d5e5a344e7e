"""A regime's windows taken together, and as amounts to charge."""

import pandas as pd

from reports.document import Block, Column, Row, Table
from templates.wording import between, clipped, fixed, in_sentence, percent, plain

CHARGED = {
    "hot_metal_t": "Hot metal, t",
    "lime_kg": "Lime, kg",
    "limestone_kg": "Limestone, kg",
    "dolomite_kg": "Dolomite, kg",
    "o2_total_nm3": "Oxygen, Nm³",
    "basicity": "Basicity",
}


def joint_table(recipe: pd.DataFrame) -> list[Block]:
    if recipe.empty:
        return []
    rows = []
    for regime, windows in recipe.groupby("regime", sort=False):
        ranges = (
            f"{clipped(in_sentence(each['label']), 34)} {plain(each['low'])} to {plain(each['high'])} "
            f"{each['signal_unit']}".strip()
            for each in windows.to_dict("records")
        )
        shared = windows.iloc[0]
        cells = [
            str(regime),
            f"{shared['heats_met']:,} of {shared['heats']:,} ({percent(shared['share_met'])})",
            fixed(shared["p_met_ppm"], 1),
            fixed(shared["p_other_ppm"], 1),
            percent(shared["off_limit_met"]),
            percent(shared["off_limit_other"]),
        ]
        rows.append(Row(cells, detail=f"All at once: {'; '.join(ranges)}."))
    figures = ["Their mean P, ppm", "Other heats' P, ppm", "Share over limit", "Others over limit"]
    columns = [
        Column("Regime", width_mm=14),
        Column("Heats that met it", True),
        *(Column(name, True, 30) for name in figures),
    ]
    note = (
        "From later heats, which did not choose the ranges. Unlike a window's effect, the difference is not adjusted "
        "for grade or hot metal. A range is advice only where its own window is."
    )
    return [Table("The joint recipe, and how the heats that met it did", columns, rows, note)]


def charge_table(charges: pd.DataFrame) -> list[Block]:
    if charges.empty:
        return []
    recorded = [name for name in CHARGED if charges[name].notna().any()]
    rows = [
        Row(
            [
                row["regime"],
                between(row["si_low_pct"], row["si_high_pct"], 2),
                *(plain(row[name], 3) for name in recorded),
                f"{row['heats']:,}",
                f"{fixed(row['p_met_ppm'])} ({fixed(row['p_other_ppm'])})",
            ]
        )
        for row in charges.to_dict("records")
    ]
    columns = [
        Column("Regime", width_mm=14),
        Column("Hot-metal Si, %", True, 22),
        *(Column(CHARGED[name], True) for name in recorded),
        Column("Heats", True, 13),
        Column("Mean P, ppm (others)", True, 21),
    ]
    note = "Medians of the heats that kept to the flux windows and plant limits. Scale to the hot metal's weight."
    return [Table("What the heats inside the windows charged, by the hot metal's silicon", columns, rows, note, 16)]
