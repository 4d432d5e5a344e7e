"""What moves a model's predictions: correlations, and SHAP values alone and in pairs."""

from collections.abc import Iterable, Sequence
from itertools import combinations

import pandas as pd

from models.common.findings import Correlation, ShapSample
from reports.accuracy import Predictand
from reports.charts.drivers import Explained, coupling, dependence, heat_map
from reports.document import Beside, Blocks, Chart, Row, Table
from reports.monthly.candidates import segment_title
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import BLANK, clipped, decimals, fixed

MOST_CORRELATED = 20


def correlation_map(model: KnownModel, method: str, target: str, predictand: str) -> Chart | None:
    """Returns the signals that follow the signal `target` most closely, as a heat map."""
    matrix = model.finding(Correlation).pivot_table("correlation", "first", "second")
    if target not in matrix or matrix[target].count() < 3:
        return None
    closest = matrix[target].drop(target).abs().dropna().nlargest(MOST_CORRELATED - 1).index
    shown = matrix.loc[[target, *closest], [target, *closest]]
    labels, strongest = [model.signal(name).label for name in shown.index], fixed(shown.iloc[0].iloc[1], 2, signed=True)
    title = f"{clipped(labels[1], 40)} follows {predictand} most closely ({method} {strongest})"
    note = f"On the training rows: {len(closest)} of {len(matrix) - 1} signals, the closest first."
    return heat_map(shown, labels, title, note)


def dependences(explained: Explained) -> Beside:
    """Returns a row of the leading signals' SHAP values."""
    return Beside([dependence(explained, signal) for signal in explained.varying[:3]], say("month.dependence_caption"))


def couplings(explained: Explained, pairs: Iterable[Sequence[str]] | None = None, remark: str = "") -> Beside:
    """Returns a row of these pairs of signals, or else of the leading controls and then the leading signals."""
    if pairs is None:
        controls = [name for name in explained.varying if explained.signals[name].control]
        pairs = list(dict.fromkeys([*combinations(controls[:3], 2), *combinations(explained.varying[:3], 2)]))[:3]
    return Beside([coupling(explained, *pair) for pair in pairs], f"{say('month.coupling_caption')} {remark}")


def explained_by(model: KnownModel, sample: pd.DataFrame, segment: str, predictand: Predictand) -> Explained:
    """Returns one segment's rows of a sample of SHAP values, with a column a signal."""
    shap, values = (sample.pivot(index="row", columns="signal", values=name) for name in ("shap", "value"))
    names = shap.abs().mean().sort_values(ascending=False).index
    return Explained(segment, shap[names], values[names], {name: model.signal(name) for name in names}, predictand)


def shap_samples(
    model: KnownModel, predictand: Predictand, noun: str, left_out: Sequence[str] = ()
) -> dict[str, Explained]:
    """Returns the samples by segment, without the signals that move no prediction. `noun` follows a segment's name."""
    sample = model.finding(ShapSample)
    moves = (sample["shap"].abs() > 0).groupby([sample["segment"], sample["signal"]]).transform("any")
    return {
        str(segment): explained_by(model, rows, f"{segment_title(segment)} {noun}", predictand)
        for segment, rows in sample[moves & ~sample["signal"].isin(left_out)].groupby("segment", sort=False)
    }


def importance_tables(model: KnownModel, unit: str, order: Sequence[str]) -> Blocks:
    """Returns the leading signals' weights in the segments of `order`, and the effects against the chemistry."""
    summary, rows = model.shap_summary[model.shap_summary["segment"].isin(order)], []
    if summary.empty:
        return
    segments = [name for name in dict.fromkeys(order) if name in set(summary["segment"])]
    size, direction = (
        summary.pivot(index="signal", columns="segment", values=name) for name in ("mean_abs_shap", "direction")
    )
    labels, places = dict(zip(summary["signal"], summary["label"], strict=True)), decimals(size.max().max(), 3)
    for name in (size / size.sum()).max(axis=1).nlargest(12).index:
        cells = {segment_title(each): _effect(size[each][name], direction[each][name], places) for each in segments}
        rows.append(Row({"Signal": clipped(labels[name], 44)} | cells))
    note = "↑ and ↓: a higher value raises or lowers the prediction."
    yield Table(f"What moves the predictions most: mean absolute SHAP value in {unit}", rows, note)
    against = summary[summary["expected_direction"].notna() & ((summary["segment"] != "all") | (len(segments) == 1))]
    rows = [
        Row({"Regime": row["segment"], "Signal": clipped(row["label"], 40), "Remark": row["note"]})
        for row in against.to_dict("records")
    ]
    yield Table("Effects that go against the usual chemistry", rows, most_rows=8)


def _effect(size: float, direction: float, places: int) -> str:
    arrow = "↑ " if direction > 0.3 else "↓ " if direction < -0.3 else ""
    return BLANK if pd.isna(size) else f"{arrow}{fixed(size, places)}"
