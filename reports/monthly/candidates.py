"""How the served model was chosen, and what the papers' own protocols give."""

from math import nan

import pandas as pd

from reports.document import Block, Column, Row, Table, Text
from reports.monthly.known_model import KnownModel
from templates.wording import Clock, between, clipped, counted, decimals, figure, fixed, listed, percent, sentence


def model_text(model: KnownModel, clock: Clock, noun: str) -> Text:
    record = model.record
    if record is None:
        return Text("No model had been trained on data known by the time of this report.")
    span = f"from {clock.date(record.trained_from)} to {clock.date(record.trained_until)}"
    return Text(
        f"Model {record.id}: {record.recipe.get('summary', 'no summary')}. "
        f"Fitted on {counted(record.training_rows, noun)} {span}. {sentence(record.search_reason)}"
    )


def candidate_table(model: KnownModel, metric: str, unit: str) -> list[Block]:
    """A row a candidate and a column a segment, the best first."""
    scores = model.candidates.dropna(subset=metric)
    if scores.empty:
        return []
    segments = sorted(scores["segment"].unique(), key=lambda segment: segment == "0 h")
    grid = scores.pivot_table(metric, "candidate", "segment")[segments]
    rank = grid["all"] if "all" in grid else (grid / grid.min()).drop(columns="0 h", errors="ignore").mean(axis=1)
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
    columns = [Column("Candidate"), *(Column(_segment(segment), True, 19) for segment in segments)]
    title = f"{counted(len(grid), 'candidate')} on the same forward folds: {metric.upper()} in {unit}"
    note = (
        "Replayed, each fold by a fit on earlier rows only. These folds chose the winner, which flatters it a little: "
        'live predictions are the fairer test. "The paper" is the published method that this model is compared with. '
    )
    if "0 h" in segments:
        note += "Persistence is the naive guess. The same hour is nearly arithmetic: flow over pressure drop."
    else:
        note += "The moving average is the naive guess."
    return [Table(title, columns, rows, note)]


def protocol_table(model: KnownModel) -> list[Block]:
    scores = model.finding("paper_protocol")
    if scores.empty:
        return []
    by_regime = "segment" in scores
    places = decimals(scores["rmse"].median(), 3)
    rows = [
        Row(
            [
                _segment(row["segment"]) if by_regime else row["protocol"],
                row["candidate"],
                f"{row['rows']:,}",
                fixed(row["rmse"], places),
                fixed(row["mae"], places),
                fixed(row["r2"], 3),
                percent(row.get("hit_rate", nan)),
            ]
        )
        for row in scores.to_dict("records")
    ]
    figures = ["Test rows", "RMSE", "MAE", "R²", "Hit rate"]
    columns = [
        Column("Regime" if by_regime else "Split"),
        Column("Model", width_mm=50),
        *(Column(name, True, 19) for name in figures),
    ]
    note = "The index of the same hour, nearly arithmetic. The paper's cleaning reads the future and alters the index."
    if by_regime:
        note = (
            "In ppm. The paper drops outliers, then splits 80/20 at random, so later heats help predict earlier ones."
        )
    title = "The paper's own protocol, for comparison only"
    return [Table(title, columns, rows, f"{note} These scores say nothing of accuracy in service.")]


def stability_table(model: KnownModel) -> list[Block]:
    names = {"rmse": "RMSE, ppm", "mae": "MAE, ppm", "hit_rate": "Hit rate, %"}
    rows = []
    for row in model.finding("stability").to_dict("records"):
        scale = 100 if row["metric"] == "hit_rate" else 1
        mean, std, *ends = (scale * row[name] for name in ("mean", "std", "minimum", "maximum", "ci_low", "ci_high"))
        cells = [figure(mean), figure(std, 2), between(ends[0], ends[1]), between(ends[2], ends[3])]
        rows.append(Row([_segment(row["segment"]), names[row["metric"]], *cells]))
    figures = ["Mean", "Standard deviation", "Range", "95% interval of the mean"]
    columns = [Column("Regime", width_mm=20), Column("Measure", width_mm=24), *(Column(name, True) for name in figures)]
    return [Table("The paper's protocol over 30 random splits", columns, rows)] if rows else []


def screening_table(model: KnownModel) -> list[Block]:
    scores = model.finding("screening")
    if scores.empty:
        return []
    scores = scores.assign(name=scores["family"] + scores["tuned"].map({True: ", tuned", False: ""}))
    grid = scores.pivot_table("rmse", "name", "segment", sort=False)
    best = grid.min()
    rows = [
        Row(
            [
                str(name),
                *(
                    f"{'▸ ' if value == least else ''}{fixed(value, 2)}"
                    for value, least in zip(grid.loc[name], best, strict=True)
                ),
            ]
        )
        for name in (grid / best).mean(axis=1).sort_values().index
    ]
    columns = [Column("Family"), *(Column(_segment(segment), True, 22) for segment in grid.columns)]
    return [
        Table("The paper's screening of model families: RMSE in ppm", columns, rows, "▸ marks the best of each column.")
    ]


def feature_table(model: KnownModel) -> list[Block]:
    """A furnace's dropped signals with their reasons; for a converter, what each regime kept and why the rest went."""
    features = model.finding("feature_selection")
    if features.empty:
        return []
    if "segment" not in features:
        rows = [
            Row([_labels(alike), "kept" if alike["kept"].all() else "dropped", clipped(alike["reason"].iloc[0], 160)])
            for _, alike in features.groupby(["kept", "reason"], sort=False)
        ]
        title = f"Feature selection kept {features['kept'].sum()} of {counted(len(features), 'signal')}"
        return [
            Table(
                title,
                [Column("Signals"), Column("Outcome", width_mm=16), Column("Reason", width_mm=90)],
                rows,
                most_rows=16,
            )
        ]
    rows = []
    for segment, own in features.groupby("segment", sort=False):
        reasons = (
            own["reason"][~own["kept"]]
            .str.replace(r"^correlated with.*", "too like another", regex=True)
            .value_counts()
        )
        dropped = listed((f"{count} {reason}" for reason, count in reasons.items()), 4)
        rows.append(
            Row([_segment(str(segment)), f"{own['kept'].sum()} of {len(own)}", _labels(own[own["kept"]]), dropped])
        )
    columns = [
        Column("Regime", width_mm=16),
        Column("Kept", width_mm=16),
        Column("Features kept"),
        Column("Dropped", width_mm=46),
    ]
    return [Table("The features that the paper's selection kept", columns, rows)]


def _labels(features: pd.DataFrame) -> str:
    return clipped("; ".join(clipped(label, 34) for label in features["label"]), 600)


def _segment(name: str) -> str:
    return {"0 h": "Same hour", "all": "All", "global": "Global"}.get(name, name)
