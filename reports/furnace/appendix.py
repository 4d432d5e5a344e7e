"""How a furnace's model was chosen, and what drives it."""

from models.permeability.fitting import MIN_READINGS
from models.permeability.hours import INDEX
from models.permeability.labels import LAST_VALUE
from models.permeability.outlook import HEADLINE_HORIZON_H
from models.permeability.paper import SPEARMAN_LIMIT
from models.permeability.selection import SignalUse
from reports.charts.shap import beeswarm
from reports.document import Block, Column, Row, Table, in_rows
from reports.furnace.accuracy import PERMEABILITY
from reports.monthly import candidates, drivers
from reports.monthly.candidates import feature_labels
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import Clock, clipped, counted

AHEAD = ["1 h", "2 h", "4 h", "8 h"]
# They dwarf the rest, and say only that the index stays near where it has been.
INDEX_ITSELF = [LAST_VALUE, INDEX]


def choice(model: KnownModel, clock: Clock) -> list[Block]:
    """Returns the candidates, the paper's protocol and the selected signals."""
    naive = "Persistence is the naive guess. The same hour is nearly arithmetic: flow over pressure drop."
    paper = "The index of the same hour, nearly arithmetic. The paper's cleaning reads the future and alters the index."
    return [
        candidates.model_text(model, clock, "hour"),
        *candidates.candidate_table(model, "rmse", PERMEABILITY.unit, AHEAD, naive),
        *candidates.protocol_table(model, "protocol", "Split", paper),
        *_feature_table(model),
        *drivers.correlation_map(model, "Spearman", INDEX, "the index"),
    ]


def forecast_drivers(model: KnownModel) -> list[Block]:
    """Returns the SHAP tables and charts."""
    blocks = drivers.importance_table(model, PERMEABILITY.unit, AHEAD)
    samples = drivers.shap_samples(model, PERMEABILITY, "ahead", INDEX_ITSELF)
    segment = f"{HEADLINE_HORIZON_H} h"
    blocks += in_rows([beeswarm(samples[name]) for name in ("1 h", segment) if name in samples], 2)
    return blocks + (drivers.dependence_and_coupling(samples[segment]) if segment in samples else [])


def _feature_table(model: KnownModel) -> list[Block]:
    features = model.finding(SignalUse)
    if features.empty:
        return []
    label = {name: model.signal(name).label for name in [*features["signal"], *features["twin"].dropna()]}
    limits = {"fewest": MIN_READINGS, "spearman": SPEARMAN_LIMIT}
    features["reason"] = [say("furnace.signal_use", use=use, labels=label, **limits) for use in features.itertuples()]
    features["label"] = features["signal"].map(label)
    rows = [
        Row(
            [feature_labels(alike), "kept" if alike["kept"].all() else "dropped", clipped(alike["reason"].iloc[0], 160)]
        )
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
