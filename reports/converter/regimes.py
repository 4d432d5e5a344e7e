"""A converter's regimes, and each one's feature elimination."""

from models.phosphorus.findings import ChoiceOfK, RegimeMap, Regimes, Rfecv
from reports.converter.regime_charts import choice_of_k, elimination, regime_map
from reports.document import Block, Column, Row, Table, Text, in_rows
from reports.monthly.known_model import KnownModel
from templates.wording import clipped, fixed, plain


def regime_blocks(model: KnownModel) -> list[Block]:
    """Returns the regimes' table, their map and the choice of their number."""
    blocks: list[Block] = []
    regimes = model.finding(Regimes)
    if len(regimes) > 1:
        rows = [
            Row(
                [
                    row["regime"],
                    clipped(row["grades"], 90),
                    f"{row['heats']:,}",
                    fixed(row["mean_p_ppm"]),
                    f"±{plain(row['hit_tolerance_ppm'])}",
                ]
            )
            for row in regimes.to_dict("records")
        ]
        figures = [Column(name, True, 28) for name in ("Training heats", "Mean P, ppm", "Hit tolerance, ppm")]
        columns = [Column("Regime", width_mm=18), Column("Main grades"), *figures]
        blocks.append(Table(f"The heats fall into {len(rows)} regimes", columns, rows))
    elif len(regimes):
        blocks.append(Text("The heats form no stable groups that differ in P, so one model serves them all."))
    drawings = {RegimeMap: regime_map, ChoiceOfK: choice_of_k}
    charts = [draw(model.finding(name)) for name, draw in drawings.items() if len(model.finding(name))]
    return blocks + in_rows(charts, 2)


def elimination_charts(model: KnownModel) -> list[Block]:
    """Returns the chart of the feature elimination, if the search ran one."""
    curves = model.finding(Rfecv)
    return [] if curves.empty else [elimination(curves)]
