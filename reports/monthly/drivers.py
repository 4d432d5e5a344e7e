"""What moves a model's predictions: correlations, and SHAP values alone and in pairs."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import pandas as pd

from models.common.findings import Correlation, ShapSample
from reports.accuracy import Predictand
from reports.charts.selection import heat_map
from reports.charts.shap import Explained, coupling, dependence
from reports.document import Beside, Block, Column, Row, Table
from reports.monthly.candidates import segment_title
from reports.monthly.known_model import KnownModel
from templates.wording import BLANK, clipped, decimals, fixed

MOST_CORRELATED = 20
DEPENDENCE = (
    "SHAP dependence: what the model makes of one signal. The titles compare its top quarter with its bottom one."
)
COUPLING = "SHAP coupling: ▼ where two signals together lower the prediction, ○ where they raise it, sized to match."


def correlation_map(model: KnownModel, method: str, target: str, predictand: str) -> list[Block]:
    """Returns the signals that follow the signal `target` most closely, as a heat map."""
    pairs = model.finding(Correlation)
    if pairs.empty:
        return []
    matrix = pairs.pivot_table("correlation", "first", "second")
    if target not in matrix or matrix[target].count() < 3:
        return []
    closest = matrix[target].drop(target).abs().dropna().nlargest(MOST_CORRELATED - 1).index
    shown = matrix.loc[[target, *closest], [target, *closest]]
    labels = [model.signal(name).label for name in shown.index]
    title = f"{clipped(labels[1], 40)} follows {predictand} most closely"
    title += f" ({method} {fixed(shown.iloc[0].iloc[1], 2, signed=True)})"
    note = f"On the training rows: {len(closest)} of {len(matrix) - 1} signals, the closest first."
    return [heat_map(shown, labels, title, note)]


def dependence_and_coupling(explained: Explained, paper_pairs: Sequence[tuple[str, str]] = ()) -> list[Block]:
    """Returns a row of the leading signals' SHAP values, and a row of pairs."""
    rows = [
        Beside([dependence(explained, signal) for signal in explained.varying[:3]], DEPENDENCE),
        Beside([coupling(explained, *pair) for pair in _pairs(explained, paper_pairs)], COUPLING),
    ]
    return [row for row in rows if row.charts]


def _pairs(explained: Explained, paper_pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """The paper's pairs where the model uses both signals, then pairs of the leading controls."""
    varying = explained.varying
    controls = [name for name in varying if explained.signals[name].control]
    pairs = [pair for pair in paper_pairs if set(pair) <= set(varying)]
    pairs += [*combinations(controls[:3], 2), *combinations(varying[:3], 2)]
    return list({frozenset(pair): pair for pair in pairs}.values())[:3]


def shap_samples(
    model: KnownModel, predictand: Predictand, noun: str, left_out: Sequence[str] = ()
) -> dict[str, Explained]:
    """Returns the samples by segment, without those that move no prediction. `noun` follows a segment's name."""
    sample = model.finding(ShapSample)
    samples = {}
    for segment, rows in sample.groupby("segment", sort=False) if len(sample) else []:
        shap, values = (rows.pivot(index="row", columns="signal", values=name) for name in ("shap", "value"))
        weight = shap.drop(columns=list(left_out), errors="ignore").abs().mean().sort_values(ascending=False)
        if names := weight.index[weight > 0].tolist():
            signals = {name: model.signal(name) for name in names}
            samples[str(segment)] = Explained(
                f"{segment_title(str(segment))} {noun}", shap[names], values[names], signals, predictand
            )
    return samples


def importance_table(model: KnownModel, unit: str, order: Sequence[str]) -> list[Block]:
    """Returns the leading signals' weights in the segments of `order`, and the effects against the chemistry."""
    summary = model.shap_summary[model.shap_summary["segment"].isin(order)]
    if summary.empty:
        return []
    segments = [name for name in dict.fromkeys(order) if name in set(summary["segment"])]
    size, direction = (
        summary.pivot(index="signal", columns="segment", values=name)[segments]
        for name in ("mean_abs_shap", "direction")
    )
    labels = dict(zip(summary["signal"], summary["label"], strict=True))
    leading = (size / size.sum()).max(axis=1).nlargest(12).index
    places = decimals(summary["mean_abs_shap"].max(), 3)
    rows = [
        Row(
            [
                clipped(labels[name], 44),
                *map(partial(_effect, places), size.loc[name], direction.loc[name], strict=True),
            ]
        )
        for name in leading
    ]
    columns = [Column("Signal"), *(Column(segment_title(name), True, 22) for name in segments)]
    note = "↑ and ↓: a higher value raises or lowers the prediction."
    blocks: list[Block] = [
        Table(f"What moves the predictions most: mean absolute SHAP value in {unit}", columns, rows, note)
    ]
    against = summary[summary["expected_direction"].notna() & ((summary["segment"] != "all") | (len(segments) == 1))]
    if len(against):
        rows = [Row([row["segment"], clipped(row["label"], 40), row["note"]]) for row in against.to_dict("records")]
        columns = [Column("Regime", width_mm=16), Column("Signal", width_mm=40), Column("Remark")]
        blocks.append(Table("Effects that go against the usual chemistry", columns, rows, most_rows=8))
    return blocks


def _effect(places: int, size: float, direction: float) -> str:
    arrow = "↑ " if direction > 0.3 else "↓ " if direction < -0.3 else ""
    return BLANK if pd.isna(size) else f"{arrow}{fixed(size, places)}"
