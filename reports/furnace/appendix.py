"""How a furnace's model was chosen, and what drives it."""

from models.permeability.fitting import MIN_READINGS
from models.permeability.hours import INDEX
from models.permeability.labels import LAST_VALUE
from models.permeability.outlook import HEADLINE_HORIZON_H
from models.permeability.paper import SPEARMAN_LIMIT
from models.permeability.selection import SignalUse
from reports.charts.drivers import beeswarm
from reports.document import Beside, Blocks, Row, Table, Text
from reports.furnace.accuracy import PERMEABILITY
from reports.monthly import drivers
from reports.monthly.candidates import candidate_table, feature_labels, protocol_table
from reports.monthly.known_model import KnownModel
from templates.sentences import say
from templates.wording import Clock, clipped, counted

AHEAD = ["1 h", "2 h", "4 h", "8 h"]
# They dwarf the rest, and say only that the index stays near where it has been.
INDEX_ITSELF = [LAST_VALUE, INDEX]


def choice(model: KnownModel, clock: Clock) -> Blocks:
    """Returns the candidates, the paper's protocol and the selected signals."""
    yield Text(say("month.model", record=model.record, clock=clock, noun="hour"))
    yield candidate_table(model, "rmse", PERMEABILITY.unit, AHEAD, say("month.persistence"))
    yield protocol_table(model, "protocol", "Split", say("month.furnace_protocol"))
    yield _feature_table(model)
    yield drivers.correlation_map(model, "Spearman", INDEX, "the index")


def forecast_drivers(model: KnownModel) -> Blocks:
    """Returns the SHAP tables and charts."""
    yield from drivers.importance_tables(model, PERMEABILITY.unit, AHEAD)
    samples, segment = drivers.shap_samples(model, PERMEABILITY, "ahead", INDEX_ITSELF), f"{HEADLINE_HORIZON_H} h"
    yield Beside([beeswarm(samples[name]) for name in ("1 h", segment) if name in samples])
    if segment in samples:
        yield from (drivers.dependences(samples[segment]), drivers.couplings(samples[segment]))


def _feature_table(model: KnownModel) -> Table:
    features, rows = model.finding(SignalUse), []
    label = {name: model.signal(name).label for name in [*features["signal"], *features["twin"].dropna()]}
    limits = {"fewest": MIN_READINGS, "spearman": SPEARMAN_LIMIT}
    features["reason"] = [say("furnace.signal_use", use=use, labels=label, **limits) for use in features.itertuples()]
    features["label"] = features["signal"].map(label)
    for (kept, reason), alike in features.groupby(["kept", "reason"], sort=False):
        outcome = "kept" if kept else "dropped"
        rows.append(Row({"Signals": feature_labels(alike), "Outcome": outcome, "Reason": clipped(str(reason), 160)}))
    return Table(f"Feature selection kept {features['kept'].sum()} of {counted(len(features), 'signal')}", rows, "", 16)
