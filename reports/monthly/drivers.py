"""What moves a model's predictions: correlations, and SHAP values alone and in pairs."""

from functools import partial
from itertools import combinations

import pandas as pd

from models.permeability.hours import INDEX
from models.permeability.labels import LAST_VALUE
from reports.accuracy import HEADLINE_HORIZON_H
from reports.charts.selection import heat_map
from reports.charts.shap import Explained, beeswarm, coupling, dependence
from reports.document import Beside, Block, Column, Row, Table, in_rows
from reports.monthly.known_model import KnownModel
from templates.wording import BLANK, clipped, decimals, fixed

PAPER_PAIRS = [("lime_kg_t", "limestone_kg_t"), ("slag_kg_t", "lime_kg_t"), ("o2_main_nm3_t", "blow_time_s")]
MOST_CORRELATED = 20
DEPENDENCE = (
    "SHAP dependence: what the model makes of one signal. The titles compare its top quarter with its bottom one."
)
COUPLING = "SHAP coupling: ▼ where two signals together lower the prediction, ○ where they raise it, sized to match."
# They dwarf the rest, and say only that the index stays near where it has been.
INDEX_ITSELF = [LAST_VALUE, INDEX]


def correlation_map(model: KnownModel, method: str, target: str) -> list[Block]:
    pairs = model.finding("correlation")
    if pairs.empty:
        return []
    matrix = pairs.pivot_table("correlation", "first", "second")
    if target not in matrix or matrix[target].count() < 3:
        return []
    closest = matrix[target].drop(target).abs().dropna().nlargest(MOST_CORRELATED - 1).index
    shown = matrix.loc[[target, *closest], [target, *closest]]
    labels = [model.signal(name).label for name in shown.index]
    title = f"{clipped(labels[1], 40)} follows {'P' if target == 'p_pct' else 'the index'} most closely"
    title += f" ({method} {fixed(shown.iloc[0].iloc[1], 2, signed=True)})"
    note = f"On the training rows: {len(closest)} of {len(matrix) - 1} signals, the closest first."
    return [heat_map(shown, labels, title, note)]


def forecast_drivers(model: KnownModel) -> list[Block]:
    blocks = _importance_table(model, "index units")
    samples = _samples(model, "index units")
    segment = f"{HEADLINE_HORIZON_H} h"
    blocks += in_rows([beeswarm(samples[name]) for name in ("1 h", segment) if name in samples], 2)
    return blocks + (_dependence_and_coupling(samples[segment]) if segment in samples else [])


def heat_drivers(model: KnownModel) -> list[Block]:
    blocks = _importance_table(model, "ppm")
    for explained in _samples(model, "ppm").values():
        blocks += [beeswarm(explained, wide=True), *_dependence_and_coupling(explained)]
    return blocks


def _dependence_and_coupling(explained: Explained) -> list[Block]:
    rows = [
        Beside([dependence(explained, signal) for signal in explained.varying[:3]], DEPENDENCE),
        Beside([coupling(explained, *pair) for pair in _pairs(explained)], COUPLING),
    ]
    return [row for row in rows if row.charts]


def _pairs(explained: Explained) -> list[tuple[str, str]]:
    """The paper's pairs where the model uses both signals, then pairs of the leading controls."""
    varying = explained.varying
    controls = [name for name in varying if explained.signals[name].control]
    pairs = [pair for pair in PAPER_PAIRS if set(pair) <= set(varying)]
    pairs += [*combinations(controls[:3], 2), *combinations(varying[:3], 2)]
    return list({frozenset(pair): pair for pair in pairs}.values())[:3]


def _samples(model: KnownModel, unit: str) -> dict[str, Explained]:
    """By segment, leaving out signals and segments that move no prediction."""
    sample = model.finding("shap_sample")
    samples = {}
    for segment, rows in sample.groupby("segment", sort=False) if len(sample) else []:
        shap, values = (rows.pivot(index="row", columns="signal", values=name) for name in ("shap", "value"))
        weight = shap.drop(columns=INDEX_ITSELF, errors="ignore").abs().mean().sort_values(ascending=False)
        if names := weight.index[weight > 0].tolist():
            signals = {name: model.signal(name) for name in names}
            subject = "All heats" if segment == "all" else f"{segment} {'heats' if unit == 'ppm' else 'ahead'}"
            samples[str(segment)] = Explained(subject, shap[names], values[names], signals, unit)
    return samples


def _importance_table(model: KnownModel, unit: str) -> list[Block]:
    summary = model.shap_summary[model.shap_summary["segment"] != "0 h"]
    if summary.empty:
        return []
    order = ["all", *model.finding("regimes").get("regime", [])]
    segments = sorted(
        summary["segment"].unique(), key=lambda name: (order.index(name) if name in order else len(order), name)
    )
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
                *map(partial(_effect, places), size.loc[name], direction.loc[name]),
            ]
        )
        for name in leading
    ]
    columns = [Column("Signal"), *(Column("All" if name == "all" else name, True, 22) for name in segments)]
    note = "↑ and ↓: a higher value raises or lowers the prediction."
    blocks: list[Block] = [
        Table(f"What moves the predictions most: mean absolute SHAP value in {unit}", columns, rows, note)
    ]
    against = summary[
        summary["note"].str.startswith("Against") & ((summary["segment"] != "all") | (len(segments) == 1))
    ]
    if len(against):
        rows = [Row([row["segment"], clipped(row["label"], 40), row["note"]]) for row in against.to_dict("records")]
        columns = [Column("Regime", width_mm=16), Column("Signal", width_mm=40), Column("Remark")]
        blocks.append(Table("Effects that go against the usual chemistry", columns, rows, most_rows=8))
    return blocks


def _effect(places: int, size: float, direction: float) -> str:
    arrow = "↑ " if direction > 0.3 else "↓ " if direction < -0.3 else ""
    return BLANK if pd.isna(size) else f"{arrow}{fixed(size, places)}"
