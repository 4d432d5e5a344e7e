"""Errors of a converter's stored predictions."""

from models.common.metrics import score
from models.phosphorus.regimes.partition import ALL
from models.phosphorus.scores import hit_tolerance_ppm
from reports.accuracy import Outcomes, Predictand
from reports.charts.errors import parity
from reports.converter.log import HeatLog
from reports.document import Beside, Row, Table, Text
from reports.widths import HALF_MM, THIRD_MM
from templates.sentences import say
from templates.wording import clipped, listed, origins, percent

FEWEST_FOR_PARITY = 5
MIN_LEAN_PPM = 1.5
PHOSPHORUS = Predictand("P", "ppm", "predicted P", "Heats", measured_in_unit=True)


def heat_outcomes(log: HeatLog, regime: str = ALL) -> Outcomes:
    """Returns the predictions that have a result, of one regime or of all."""
    rows = log.scored if regime == ALL else log.scored[log.scored["regime"] == regime]
    rows = rows.rename(columns=lambda name: "time" if name == "tapped_at" else name.removesuffix("_ppm"))
    return Outcomes(f"{'All' if regime == ALL else clipped(regime, 12)} heats", "Predictions of P", PHOSPHORUS, rows)


def tolerances_ppm(log: HeatLog) -> dict[str, float]:
    """Returns how near a hit is in each regime that has scored heats, the highest P first."""
    names = log.scored.groupby("regime")["predicted_ppm"].mean().sort_values(ascending=False).index
    # A few odd heats can lift a regime's mean above its neighbour's, but not its tolerance.
    return dict(sorted(((name, hit_tolerance_ppm(name, log.unit)) for name in names), key=lambda pair: -pair[1]))


def heat_table(log: HeatLog, title: str, *, by_regime: bool = True) -> Table:
    """Returns the errors and hit rates, overall and by regime."""
    tolerances, rows = tolerances_ppm(log), []
    several = len(tolerances) > 1
    for regime in dict.fromkeys([ALL, *(tolerances if by_regime and several else ())]):
        outcomes = heat_outcomes(log, regime)
        heats, cells = outcomes.rows, outcomes.cells("Regime")
        for name, guess in (("Hit rate", "predicted"), ("Naive hit rate", "baseline")):
            cells[name] = percent(
                score(heats["actual"], heats[guess], tolerance=heats["regime"].map(tolerances)).hit_rate
            )
        rows.append(Row(cells))
    within = listed((f"±{ppm:g} ppm{f' for {name}' if several else ''}" for name, ppm in tolerances.items()), 7)
    return Table(
        title, rows, say("pages.heat_errors_note", within=within, made=origins(log.scored["origin"], "prediction"))
    )


def parity_charts(log: HeatLog) -> Beside:
    """Returns a parity plot for each regime with enough results."""
    shown = [(heat_outcomes(log, regime), ppm) for regime, ppm in tolerances_ppm(log).items()]
    shown = [(outcomes, ppm) for outcomes, ppm in shown if len(outcomes.rows) >= FEWEST_FOR_PARITY]
    return Beside([parity(outcomes, ppm, THIRD_MM if len(shown) > 2 else HALF_MM) for outcomes, ppm in shown])


def lean_text(outcomes: Outcomes) -> Text | None:
    """Returns why the mean error is not zero, where it is large enough for a reader to ask."""
    errors, rows = outcomes.errors, outcomes.rows
    if not outcomes.enough or abs(errors.mean()) < max(MIN_LEAN_PPM, 2 * errors.std() / len(errors) ** 0.5):
        return None
    text = say(
        "converter.lean",
        bias_ppm=errors.mean(),
        share_above=(errors < 0).mean(),
        by_tail=abs(errors.median()) < abs(errors.mean()) / 2,
        expected_bias_ppm=(rows["expected"] - rows["actual"]).mean(),
    )
    return Text(text)
