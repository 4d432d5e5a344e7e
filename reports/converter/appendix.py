"""How a converter's model was chosen, and what drives it."""

from dataclasses import replace

import pandas as pd

from models.phosphorus.findings import Coupling, FeatureSelection, Regimes, Screening, Stability
from reports.charts.shap import Explained, beeswarm, coupling, dependence
from reports.converter import regimes
from reports.converter.accuracy import PHOSPHORUS
from reports.document import Beside, Block, Column, Row, Table
from reports.monthly import candidates, drivers
from reports.monthly.candidates import feature_labels, segment_title
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import Clock, between, figure, fixed, listed

PAPER_PAIRS = [("lime_kg_t", "limestone_kg_t"), ("slag_kg_t", "lime_kg_t"), ("o2_main_nm3_t", "blow_time_s")]


def choice(model: KnownModel, clock: Clock) -> list[Block]:
    """Returns the candidates, the paper's protocol, the regimes and the selected features."""
    paper = "In ppm. The paper drops outliers, then splits 80/20 at random, so later heats help predict earlier ones."
    return [
        candidates.model_text(model, clock, "heat"),
        *candidates.candidate_table(model, "mae", "ppm", ["all"], "The moving average is the naive guess."),
        *candidates.protocol_table(model, "segment", "Regime", paper),
        *_stability_table(model),
        *regimes.regime_blocks(model),
        *_screening_table(model),
        *regimes.elimination_charts(model),
        *_feature_table(model),
        *drivers.correlation_map(model, "Pearson", "p_pct", "P"),
    ]


def heat_drivers(model: KnownModel) -> list[Block]:
    """Returns the SHAP tables and charts."""
    blocks = drivers.importance_table(model, "ppm", ["all", *model.finding(Regimes)["regime"]])
    coupled = model.finding(Coupling)
    for segment, explained in drivers.shap_samples(model, PHOSPHORUS, "heats").items():
        rows = (
            drivers.dependence_and_coupling(explained)
            if coupled.empty
            else [
                Beside([dependence(explained, signal) for signal in explained.varying[:3]], drivers.DEPENDENCE),
                _paper_couplings(model, explained, coupled[coupled["segment"] == segment]),
            ]
        )
        blocks += [beeswarm(explained, wide=True), *(row for row in rows if not isinstance(row, Beside) or row.charts)]
    return blocks


def _paper_couplings(model: KnownModel, explained: Explained, sample: pd.DataFrame) -> Beside:
    """Each of the paper's pairs in which both signals vary and at least one moves the prediction."""
    shap, values = (sample.pivot(index="row", columns="signal", values=name) for name in ("shap", "value"))
    both = replace(explained, shap=shap, values=values, signals={name: model.signal(name) for name in shap.columns})
    pairs = [list(pair) for pair in PAPER_PAIRS if set(pair) <= set(both.varying)]
    charts = [coupling(both, *pair) for pair in pairs if shap[pair].to_numpy().any()]
    return Beside(charts, f"{drivers.COUPLING} {say('converter.coupling_note')}")


def _stability_table(model: KnownModel) -> list[Block]:
    names = {"rmse": "RMSE, ppm", "mae": "MAE, ppm", "hit_rate": "Hit rate, %"}
    rows = []
    for row in model.finding(Stability).to_dict("records"):
        scale = 100 if row["metric"] == "hit_rate" else 1
        mean, std, *ends = (scale * row[name] for name in ("mean", "std", "minimum", "maximum", "ci_low", "ci_high"))
        cells = [figure(mean), figure(std, 2), between(ends[0], ends[1]), between(ends[2], ends[3])]
        rows.append(Row([segment_title(row["segment"]), names[row["metric"]], *cells]))
    figures = ["Mean", "Standard deviation", "Range", "95% interval of the mean"]
    columns = [Column("Regime", width_mm=20), Column("Measure", width_mm=24), *(Column(name, True) for name in figures)]
    return [Table("The paper's protocol over 30 random splits", columns, rows)] if rows else []


def _screening_table(model: KnownModel) -> list[Block]:
    scores = model.finding(Screening)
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
    columns = [Column("Family"), *(Column(segment_title(segment), True, 22) for segment in grid.columns)]
    return [
        Table("The paper's screening of model families: RMSE in ppm", columns, rows, "▸ marks the best of each column.")
    ]


def _feature_table(model: KnownModel) -> list[Block]:
    features = model.finding(FeatureSelection)
    if features.empty:
        return []
    rows = []
    for segment, own in features.groupby("segment", sort=False):
        reasons = own["reason"][~own["kept"]].value_counts()
        dropped = listed((f"{count} {reason}" for reason, count in reasons.items()), 4)
        rows.append(
            Row(
                [
                    segment_title(str(segment)),
                    f"{own['kept'].sum()} of {len(own)}",
                    feature_labels(own[own["kept"]]),
                    dropped,
                ]
            )
        )
    columns = [
        Column("Regime", width_mm=16),
        Column("Kept", width_mm=16),
        Column("Features kept"),
        Column("Dropped", width_mm=46),
    ]
    return [Table("The features that the paper's selection kept", columns, rows)]
