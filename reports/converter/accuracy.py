"""Errors of a converter's stored predictions."""

from datetime import timedelta

from models.common.metrics import score
from models.phosphorus.scores import hit_tolerance_ppm
from reports.accuracy import Outcomes, Predictand, score_cells, score_columns
from reports.converter.log import HeatLog
from reports.document import Block, Column, Row, Table, Text
from reports.shift.errors import WEEK, error_blocks
from templates.wording import clipped, listed, origins, percent

LONGEST_TRAIL = timedelta(days=30)
ENOUGH_HEATS = 50
PHOSPHORUS = Predictand("P", "ppm", "predicted P", measured_in_unit=True)


def heat_outcomes(log: HeatLog, regime: str | None = None) -> Outcomes:
    rows = log.scored if regime is None else log.scored[log.scored["regime"] == regime]
    rows = rows.rename(columns=lambda name: "time" if name == "tapped_at" else name.removesuffix("_ppm"))
    subject = "All heats" if regime is None else f"{clipped(regime, 12)} heats"
    return Outcomes(subject, "Predictions of P", PHOSPHORUS, rows)


def regimes_of(log: HeatLog) -> list[str]:
    """Highest P first; none for a shop of one regime."""
    names = log.scored.groupby("regime")["predicted_ppm"].mean().sort_values(ascending=False).index.tolist()
    # A few odd heats can lift a regime's mean above its neighbour's, but not its tolerance.
    names.sort(key=lambda name: -hit_tolerance_ppm(name, log.unit))
    return names if len(names) > 1 else []


def heat_table(log: HeatLog, title: str) -> Table:
    rows = []
    for regime in [None, *regimes_of(log)]:
        outcomes = heat_outcomes(log, regime)
        tolerance_ppm = [hit_tolerance_ppm(name, log.unit) for name in outcomes.rows["regime"]]
        hit_rates = (
            score(outcomes.rows["actual"], outcomes.rows[guess], tolerance=tolerance_ppm).hit_rate
            for guess in ("predicted", "baseline")
        )
        rows.append(Row([*score_cells(outcomes), *map(percent, hit_rates)]))
    names = regimes_of(log)
    tolerances = listed(
        (
            f"±{hit_tolerance_ppm(name, log.unit):g} ppm{f' for {name}' if names else ''}"
            for name in names or log.scored["regime"].unique()
        ),
        7,
    )
    note = (
        f"In ppm. The naive guess is a moving average of earlier lab results. A hit is within {tolerances}. "
        f"{origins(log.scored['origin'], 'prediction')}"
    )
    hits = [Column("Hit rate", True), Column("Naive hit rate", True)]
    return Table(title, [*score_columns("Regime", "Heats"), *hits], rows, note)


def heat_errors(shift: HeatLog) -> list[Block]:
    trails = {f"over {trail.days} days": shift.during(shift.end - trail, shift.end) for trail in (WEEK, LONGEST_TRAIL)}
    spans = {"in this shift": shift, **trails}
    span = next((span for span, log in spans.items() if len(log.scored) >= ENOUGH_HEATS), list(spans)[-1])
    outcomes = heat_outcomes(spans[span])
    if outcomes.rows.empty:
        return [Text(f"No prediction of the last {LONGEST_TRAIL.days} days can be compared with a lab result.")]
    return error_blocks(heat_table(spans[span], outcomes.finding(span)), outcomes, heat_outcomes(shift))
