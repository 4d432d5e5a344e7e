"""How the served model was chosen, and what the papers' own protocols give."""

from collections.abc import Collection
from typing import Literal

import pandas as pd

from models.common.findings import PaperProtocol
from reports.document import Row, Table
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import clipped, counted, decimals, fixed, percent


def candidate_table(model: KnownModel, metric: str, unit: str, ranked_by: Collection[str], remark: str) -> Table | None:
    """Returns a row a candidate and a column a segment, the best over the segments `ranked_by` first."""
    scores = model.candidates.dropna(subset=metric)
    if scores.empty:
        return None
    segments = sorted(scores["segment"].unique(), key=lambda segment: segment not in ranked_by)
    grid = scores.pivot_table(metric, "candidate", "segment")[segments]
    served, places, rows = set(scores["candidate"][scores["served"]]), decimals(scores[metric].median(), 3), []
    for name in (grid / grid.min()).filter(list(ranked_by)).mean(axis=1).sort_values().index:
        cells = {segment_title(segment): fixed(grid[segment][name], places) for segment in segments}
        rows.append(Row({"Candidate": f"{name} (serves)" if name in served else name} | cells, name in served))
    sizes = scores.groupby("segment")["rows"].max()
    rows.append(Row({"Candidate": "Rows scored"} | {segment_title(each): f"{sizes[each]:,}" for each in segments}))
    title = f"{counted(len(grid), 'candidate')} on the same forward folds: {metric.upper()} in {unit}"
    return Table(title, rows, f"{say('month.candidates_note')} {remark}")


def protocol_table(model: KnownModel, first: Literal["segment", "protocol"], heading: str, note: str) -> Table:
    """Returns the scores of the paper's own protocol, each row led by its column `first`."""
    scores, rows = model.finding(PaperProtocol), []
    for row in scores.to_dict("records"):
        cells = {heading: segment_title(row[first]), "Model": row["candidate"], "Test rows": f"{row['rows']:,}"}
        cells |= {name.upper(): fixed(row[name], decimals(scores["rmse"].median(), 3)) for name in ("rmse", "mae")}
        rows.append(Row(cells | {"R²": fixed(row["r2"], 3), "Hit rate": percent(row["hit_rate"])}))
    title = "The paper's own protocol, for comparison only"
    return Table(title, rows, f"{note} These scores say nothing of accuracy in service.")


def feature_labels(features: pd.DataFrame) -> str:
    """Returns the rows' labels as one cell."""
    return clipped("; ".join(clipped(label, 34) for label in features["label"]), 600)


def segment_title(name: object) -> str:
    """Returns a segment as it heads a column."""
    return {"0 h": "Same hour", "all": "All", "global": "Global"}.get(str(name), str(name))
