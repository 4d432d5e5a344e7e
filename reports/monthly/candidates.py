"""How the served model was chosen, and what the papers' own protocols give."""

from collections.abc import Collection
from typing import Literal

import pandas as pd

from models.common.findings import PaperProtocol
from reports.document import Block, Column, Row, Table, Text
from reports.monthly.known_model import KnownModel
from templates.wording import Clock, clipped, counted, decimals, fixed, percent, sentence


def model_text(model: KnownModel, clock: Clock, noun: str) -> Text:
    """Returns what the model is, what it was fitted on and why it was chosen."""
    record = model.record
    if record is None:
        return Text("No model had been trained on data known by the time of this report.")
    span = f"from {clock.date(record.trained_from)} to {clock.date(record.trained_until)}"
    return Text(
        f"Model {record.id}: {record.recipe.get('summary', 'no summary')}. "
        f"Fitted on {counted(record.training_rows, noun)} {span}. {sentence(record.search_reason)}"
    )


def candidate_table(model: KnownModel, metric: str, unit: str, ranked_by: Collection[str], remark: str) -> list[Block]:
    """Returns a row a candidate and a column a segment, the best over the segments `ranked_by` first."""
    scores = model.candidates.dropna(subset=metric)
    if scores.empty:
        return []
    segments = sorted(scores["segment"].unique(), key=lambda segment: segment not in ranked_by)
    grid = scores.pivot_table(metric, "candidate", "segment")[segments]
    rank = (grid / grid.min()).filter(list(ranked_by)).mean(axis=1)
    served = set(scores["candidate"][scores["served"]])
    places = decimals(scores[metric].median(), 3)
    rows = [
        Row(
            [f"{name}{' (serves)' if name in served else ''}", *(fixed(value, places) for value in grid.loc[name])],
            name in served,
        )
        for name in rank.sort_values().index
    ]
    sizes = scores.groupby("segment")["rows"].max()
    rows.append(Row(["Rows scored", *(f"{sizes[segment]:,}" for segment in segments)]))
    columns = [Column("Candidate"), *(Column(segment_title(segment), True, 19) for segment in segments)]
    title = f"{counted(len(grid), 'candidate')} on the same forward folds: {metric.upper()} in {unit}"
    note = (
        "Replayed, each fold by a fit on earlier rows only. These folds chose the winner, which flatters it a little: "
        'live predictions are the fairer test. "The paper" is the published method that this model is compared with. '
    )
    return [Table(title, columns, rows, note + remark)]


def protocol_table(model: KnownModel, first: Literal["segment", "protocol"], heading: str, note: str) -> list[Block]:
    """Returns the scores of the paper's own protocol, each row led by its column `first`."""
    scores = model.finding(PaperProtocol)
    if scores.empty:
        return []
    places = decimals(scores["rmse"].median(), 3)
    rows = [
        Row(
            [
                segment_title(row[first]),
                row["candidate"],
                f"{row['rows']:,}",
                fixed(row["rmse"], places),
                fixed(row["mae"], places),
                fixed(row["r2"], 3),
                percent(row["hit_rate"]),
            ]
        )
        for row in scores.to_dict("records")
    ]
    figures = ["Test rows", "RMSE", "MAE", "R²", "Hit rate"]
    columns = [
        Column(heading),
        Column("Model", width_mm=50),
        *(Column(name, True, 19) for name in figures),
    ]
    title = "The paper's own protocol, for comparison only"
    return [Table(title, columns, rows, f"{note} These scores say nothing of accuracy in service.")]


def feature_labels(features: pd.DataFrame) -> str:
    """Returns the rows' labels as one cell."""
    return clipped("; ".join(clipped(label, 34) for label in features["label"]), 600)


def segment_title(name: str) -> str:
    """Returns a segment as it heads a column."""
    return {"0 h": "Same hour", "all": "All", "global": "Global"}.get(name, name)
