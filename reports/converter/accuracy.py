"""Errors of a converter's stored predictions."""

from datetime import timedelta

from models.common.metrics import score
from models.phosphorus.regimes.partition import ALL
from models.phosphorus.scores import hit_tolerance_ppm
from reports.accuracy import Outcomes, Predictand, score_cells, score_columns
from reports.charts.canvas import HALF_MM, THIRD_MM
from reports.converter.log import HeatLog
from reports.converter.regime_charts import parity
from reports.document import Block, Column, Row, Table, Text, in_rows
from reports.shift.errors import WEEK, error_blocks
from templates.sentences import say
from templates.wording import clipped, listed, origins, percent

LONGEST_TRAIL = timedelta(days=30)
ENOUGH_HEATS = 50
FEWEST_FOR_PARITY = 5
MIN_LEAN_PPM = 1.5
PHOSPHORUS = Predictand("P", "ppm", "predicted P", measured_in_unit=True)


def heat_outcomes(log: HeatLog, regime: str | None = None) -> Outcomes:
    """Returns the predictions that have a result, of one regime or of all."""
    rows = log.scored if regime is None else log.scored[log.scored["regime"] == regime]
    rows = rows.rename(columns=lambda name: "time" if name == "tapped_at" else name.removesuffix("_ppm"))
    subject = "All heats" if regime is None else f"{clipped(regime, 12)} heats"
    return Outcomes(subject, "Predictions of P", PHOSPHORUS, rows)


def regimes_of(log: HeatLog) -> list[str]:
    """Returns the regimes, the highest P first, and none for a shop of one regime."""
    names = log.scored.groupby("regime")["predicted_ppm"].mean().sort_values(ascending=False).index.tolist()
    # A few odd heats can lift a regime's mean above its neighbour's, but not its tolerance.
    names.sort(key=lambda name: -hit_tolerance_ppm(name, log.unit))
    return names if len(names) > 1 else []


def heat_table(log: HeatLog, title: str, *, by_regime: bool = True) -> Table:
    """Returns the errors and hit rates, overall and by regime."""
    rows = []
    for regime in [None, *regimes_of(log) * by_regime]:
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


def parity_charts(log: HeatLog) -> list[Block]:
    """Returns a parity plot for each regime with enough results, and one for all heats in a shop of one regime."""
    names = regimes_of(log) or log.scored["regime"].unique().tolist()
    shown = {name: heat_outcomes(log, None if name == ALL else name) for name in names}
    shown = {name: outcomes for name, outcomes in shown.items() if len(outcomes.rows) >= FEWEST_FOR_PARITY}
    width_mm = THIRD_MM if len(shown) > 2 else HALF_MM
    return in_rows([parity(each, hit_tolerance_ppm(name, log.unit), width_mm) for name, each in shown.items()], 3)


def lean_text(outcomes: Outcomes) -> list[Block]:
    """Returns why the mean error is not zero, where it is large enough for a reader to ask."""
    errors, rows = outcomes.errors, outcomes.rows
    if not outcomes.enough or abs(errors.mean()) < max(MIN_LEAN_PPM, 2 * errors.std() / len(errors) ** 0.5):
        return []
    above = float((errors < 0).mean())
    text = say(
        "converter.lean",
        bias_ppm=errors.mean(),
        share_above=above,
        by_tail=abs(errors.median()) < abs(errors.mean()) / 2,
        expected_bias_ppm=(rows["expected"] - rows["actual"]).mean(),
    )
    return [Text(text)]


def heat_errors(shift: HeatLog) -> list[Block]:
    """Returns the errors over the shortest period up to the shift's end that has enough heats."""
    trails = {f"over {trail.days} days": shift.during(shift.end - trail, shift.end) for trail in (WEEK, LONGEST_TRAIL)}
    spans = {"in this shift": shift, **trails}
    span = next((span for span, log in spans.items() if len(log.scored) >= ENOUGH_HEATS), list(spans)[-1])
    outcomes = heat_outcomes(spans[span])
    if outcomes.rows.empty:
        return [Text(f"No prediction of the last {LONGEST_TRAIL.days} days can be compared with a lab result.")]
    return error_blocks(
        heat_table(spans[span], outcomes.finding(span), by_regime=False), outcomes, heat_outcomes(shift)
    )
