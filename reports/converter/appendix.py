"""How a converter's model was chosen, and what drives it."""

from models.phosphorus.findings import (
    ChoiceOfK,
    Coupling,
    FeatureSelection,
    RegimeMap,
    Regimes,
    Rfecv,
    Screening,
    Stability,
)
from reports.charts.drivers import beeswarm
from reports.converter.accuracy import PHOSPHORUS
from reports.converter.regime_charts import choice_of_k, elimination, regime_map
from reports.document import Beside, Block, Blocks, Row, Table, Text
from reports.monthly import drivers
from reports.monthly.candidates import candidate_table, feature_labels, protocol_table, segment_title
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import Clock, between, clipped, figure, fixed, listed, plain

PAPER_PAIRS = [["lime_kg_t", "limestone_kg_t"], ["slag_kg_t", "lime_kg_t"], ["o2_main_nm3_t", "blow_time_s"]]


def choice(model: KnownModel, clock: Clock) -> Blocks:
    """Returns the candidates, the paper's protocol, the regimes and the selected features."""
    yield Text(say("month.model", record=model.record, clock=clock, noun="heat"))
    yield candidate_table(model, "mae", "ppm", ["all"], "The moving average is the naive guess.")
    yield protocol_table(model, "segment", "Regime", say("month.phosphorus_protocol"))
    yield _stability_table(model)
    yield _regime_block(model)
    drawings = ((regime_map, model.finding(RegimeMap)), (choice_of_k, model.finding(ChoiceOfK)))
    yield Beside([draw(rows) for draw, rows in drawings if len(rows)])
    yield _screening_table(model)
    yield elimination(curves) if len(curves := model.finding(Rfecv)) else None
    yield _feature_table(model)
    yield drivers.correlation_map(model, "Pearson", "p_pct", "P")


def heat_drivers(model: KnownModel) -> Blocks:
    """Returns the SHAP tables and charts."""
    yield from drivers.importance_tables(model, "ppm", ["all", *model.finding(Regimes)["regime"]])
    coupled = model.finding(Coupling)
    for segment, explained in drivers.shap_samples(model, PHOSPHORUS, "heats").items():
        yield beeswarm(explained, wide=True)
        yield drivers.dependences(explained)
        if coupled.empty:
            yield drivers.couplings(explained)
        else:
            # Of the paper's pairs, those in which both signals vary and at least one moves the prediction.
            both = drivers.explained_by(model, coupled[coupled["segment"] == segment], explained.segment, PHOSPHORUS)
            pairs = [pair for pair in PAPER_PAIRS if set(pair) <= set(both.varying) and both.shap[pair].any(axis=None)]
            yield drivers.couplings(both, pairs, say("converter.coupling_note"))


def _stability_table(model: KnownModel) -> Table:
    names, rows = {"rmse": "RMSE, ppm", "mae": "MAE, ppm", "hit_rate": "Hit rate, %"}, []
    for row in model.finding(Stability).to_dict("records"):
        scale = 100 if row["metric"] == "hit_rate" else 1
        cells = {
            "Regime": segment_title(row["segment"]),
            "Measure": names[row["metric"]],
            "Mean": figure(scale * row["mean"]),
            "Standard deviation": figure(scale * row["std"], 2),
            "Range": between(scale * row["minimum"], scale * row["maximum"]),
            "95% interval of the mean": between(scale * row["ci_low"], scale * row["ci_high"]),
        }
        rows.append(Row(cells))
    return Table("The paper's protocol over 30 random splits", rows)


def _regime_block(model: KnownModel) -> Block:
    rows = []
    for row in model.finding(Regimes).to_dict("records"):
        cells = {
            "Regime": row["regime"],
            "Main grades": clipped(row["grades"], 90),
            "Training heats": f"{row['heats']:,}",
            "Mean P, ppm": fixed(row["mean_p_ppm"]),
            "Hit tolerance, ppm": f"±{plain(row['hit_tolerance_ppm'])}",
        }
        rows.append(Row(cells))
    return Text(say("month.one_regime")) if len(rows) == 1 else Table(f"The heats fall into {len(rows)} regimes", rows)


def _screening_table(model: KnownModel) -> Table | None:
    if (scores := model.finding(Screening)).empty:
        return None
    scores = scores.assign(name=scores["family"] + scores["tuned"].map({True: ", tuned", False: ""}))
    grid = scores.pivot_table("rmse", "name", "segment", sort=False).rename(columns=segment_title)
    best, rows = grid.min(), []
    for name in (grid / best).mean(axis=1).sort_values().index:
        cells = {each: "▸ " * int(grid[each][name] == best[each]) + fixed(grid[each][name], 2) for each in grid.columns}
        rows.append(Row({"Family": name} | cells))
    return Table("The paper's screening of model families: RMSE in ppm", rows, "▸ marks the best of each column.")


def _feature_table(model: KnownModel) -> Table:
    rows = []
    for segment, own in model.finding(FeatureSelection).groupby("segment", sort=False):
        reasons = own["reason"][~own["kept"]].value_counts()
        cells = {
            "Regime": segment_title(segment),
            "Kept": f"{own['kept'].sum()} of {len(own)}",
            "Features kept": feature_labels(own[own["kept"]]),
            "Dropped": listed((f"{count} {reason}" for reason, count in reasons.items()), 4),
        }
        rows.append(Row(cells))
    return Table("The features that the paper's selection kept", rows)
