"""One converter's month."""

from math import nan

from models.phosphorus.features import feature_signals
from plant.catalogue import Signal
from plant.config import Converter
from reports.accuracy import FEWEST_TO_JUDGE, origin_table
from reports.converter import appendix, turndown
from reports.converter.accuracy import heat_outcomes, heat_table, lean_text, parity_charts, regimes_of
from reports.converter.charges import ChargePages
from reports.converter.charts import heats_by_day, month_of_heats
from reports.converter.heat_list import heat_list
from reports.converter.log import HeatLog, read_heat_log
from reports.converter.regime_charts import p_distribution
from reports.document import Block, Column, Concern, Item, Row, Summary, Table, Text, Tile
from reports.monthly.unit_month import Topic, UnitMonth, against_last_month
from reports.occasion import Occasion
from templates.wording import BLANK, clipped, counted, fixed, listed, percent, plain, share_of

MOST_TILES = 6
P = Signal("p_pct", "End-point P")


class ConverterMonth(UnitMonth):
    log: HeatLog
    before: HeatLog

    def __init__(self, occasion: Occasion, unit: Converter) -> None:
        period = occasion.period
        both = read_heat_log(occasion.connection, unit, occasion.month_before.start, period.end, occasion.as_of)
        log, before = both.during(period.start, period.end), both.during(both.start, period.start)
        super().__init__(occasion, log, before, feature_signals(unit) | {P.name: P})
        self.charges = ChargePages(occasion, unit, log.heats, self.model.record.id if self.model.record else None)

    def sections(self) -> dict[Topic, list[Block]]:
        return {
            Topic.MONEY: self.charges.money(),
            Topic.CHARGE_TABLE: self.charges.pulpit(),
            Topic.MISSES: self._grade_table() if len(self.log.judged) else [],
            Topic.WINDOWS: self.advice(),
            Topic.RUNNING: self.running(),
            Topic.TURNDOWN: turndown.turndown_blocks(self.log),
            Topic.ACCURACY: self.accuracy(),
            Topic.UPKEEP: self.upkeep(),
            Topic.CHOICE: appendix.choice(self.model, self.clock),
            Topic.DRIVERS: appendix.heat_drivers(self.model),
        }

    def summary(self) -> Summary:
        log, outcomes = self.log, heat_outcomes(self.log)
        if log.heats.empty:
            latest = f"; its latest is from {self.clock.date_time(log.latest_tap)}" if log.latest_tap else ""
            text = f"{self.name} has no heats on record for this month{latest}."
            return Summary(log.unit.name, Concern.WATCH, "no heats", [text], self._tiles(), [], None)
        phrase = counted(len(log.heats), "heat")
        if len(log.judged):
            rates = against_last_month(log.miss_rate, self.before.miss_rate)
            phrase = f"{counted(len(log.misses), 'heat')} over P limit {rates}"
        elif len(log.pending) < len(log.heats):
            phrase += f", mean P {_mean_p(log)} ppm"
        return Summary(
            log.unit.name,
            Concern.ACT if len(log.misses) else Concern.NONE,
            ", ".join([*self.charges.phrase(), phrase]),
            [*self.charges.lead(), self._how_it_did(), self._accuracy_sentence(outcomes, "Predictions of P")],
            [*self.charges.tiles(), *self._tiles()][:MOST_TILES],
            [*self._worst_grades(), *self._attention(outcomes)],
            heats_by_day(log, self.clock),
        )

    def running(self) -> list[Block]:
        """Returns the month's results over time and by regime."""
        log = self.log
        if log.heats["actual_ppm"].isna().all():
            return [Text("No heat of this month has a lab result.")]
        title = f"Half of the heats ended below {fixed(log.heats['actual_ppm'].median())} ppm"
        if len(log.judged):
            level = (log.judged["actual_ppm"] / log.judged["limit_ppm"]).median()
            title = f"The median heat ended at {level:.0%} of its P limit, and {len(log.misses) or 'none'} went over"
        blocks = [month_of_heats(log, title), *self._distribution(), *([] if len(log.judged) else self._grade_table())]
        if len(worst := log.worst_misses):
            title = f"{counted(len(worst), 'heat')} over the limit, the worst first"
            blocks.append(heat_list(worst, title, self.clock.day_time, most_rows=8))
        return [*blocks, *self._events()]

    def _distribution(self) -> list[Block]:
        heats = self.log.heats.dropna(subset="actual_ppm")
        groups = {name: heats[heats["regime"] == name] for name in regimes_of(self.log)} or {"all": heats}
        results = {name: own["actual_ppm"] for name, own in groups.items()}
        # A grade that is seldom made in a regime would only add a line.
        shares = {name: own["limit_ppm"].value_counts(normalize=True) for name, own in groups.items()}
        limits = {name: share.index[share >= 0.1].tolist() for name, share in shares.items()}
        return [p_distribution(results, limits)] if len(heats) >= FEWEST_TO_JUDGE else []

    def accuracy(self) -> list[Block]:
        """Returns the errors, overall and by regime."""
        outcomes = heat_outcomes(self.log)
        if outcomes.rows.empty:
            return [Text("No prediction of this month can be compared with a lab result.")]
        return [
            heat_table(self.log, outcomes.finding("this month")),
            *lean_text(outcomes),
            *origin_table(outcomes, "Heats"),
            *parity_charts(self.log),
            *self._error_charts(outcomes),
        ]

    def _how_it_did(self) -> str:
        log, before = self.log, self.before
        if len(log.judged):
            text = f"{self.name} missed the P limit on {len(log.misses)} of {counted(len(log.judged), 'analysed heat')}"
            text += f" ({percent(log.miss_rate)})"
            return text + (
                f", against {percent(before.miss_rate)} last month."
                if len(before.judged)
                else "; last month has no record."
            )
        text = f"{self.name} tapped {counted(len(log.heats), 'heat')}"
        if len(log.pending) == len(log.heats):
            return f"{text}, none with a lab result yet."
        text += f" with a mean P of {_mean_p(log)} ppm"
        if len(before.pending) < len(before.heats):
            text += f", against {_mean_p(before)} last month"
        return f"{text}; the plant file sets no P limit for them."

    def _worst_grades(self) -> list[Item]:
        by_grade = self.log.judged.groupby("grade")["over_limit"].agg(["sum", "size"]).drop("", errors="ignore")
        worst = by_grade[by_grade["sum"] > 0].sort_values("sum", ascending=False)
        names = [f"{clipped(str(grade), 20)} ({missed} of {heats})" for grade, missed, heats in worst.itertuples()]
        return [Item(Concern.ACT, f"Heats over the P limit, by grade: {listed(names, 5)}.")] if names else []

    def _tiles(self) -> list[Tile]:
        log, before = self.log, self.before
        now, earlier = (
            f"{len(each.misses)} ({percent(each.miss_rate)})" if len(each.judged) else BLANK for each in (log, before)
        )
        return [
            Tile(
                "Heats over the P limit",
                now,
                f"last month {earlier}" if log.unit.grades else "no limit in the plant file",
                Concern.ACT if len(log.misses) else Concern.NONE,
            ),
            Tile("Heats tapped", f"{len(log.heats):,}", f"last month {len(before.heats):,}"),
            Tile("Mean P, ppm", _mean_p(log), f"last month {_mean_p(before)}"),
            self._error_tile("Mean error of P, ppm", heat_outcomes(log), heat_outcomes(before)),
        ]

    def _grade_table(self) -> list[Block]:
        """With each grade's own last month, since the shop's mean also moves with the mix of grades."""
        if (self.log.heats["grade"] == "").all():
            return []
        earlier_ppm = self.before.heats.groupby("grade")["actual_ppm"].mean()
        earlier = self.before.judged.groupby("grade")["over_limit"].mean()
        grades = sorted(self.log.heats.groupby("grade"), key=lambda pair: (-pair[1]["over_limit"].sum(), -len(pair[1])))
        rows = []
        for grade, heats in grades:
            p_ppm, limit_ppm, missed = heats["actual_ppm"], heats["limit_ppm"].max(), int(heats["over_limit"].sum())
            cells = [
                clipped(str(grade), 24) or "Not recorded",
                f"{len(heats):,}",
                f"{heats['pending'].sum():,}",
                plain(limit_ppm),
                fixed(p_ppm.mean()),
                fixed(earlier_ppm.get(str(grade), nan)),
                fixed(float(p_ppm.quantile(0.95))),
                f"{missed} ({percent(share_of(missed, p_ppm.count()))})" if limit_ppm > 0 else BLANK,
                percent(earlier.get(str(grade), nan)),
            ]
            rows.append(Row(cells, missed > 0))
        levels = ["Limit", "Mean", "Mean last month", "95th percentile"]
        figures = ["Heats", "No lab result", *levels, "Over limit", "Over limit last month"]
        columns = [Column("Grade", width_mm=34), *(Column(name, True) for name in figures)]
        return [Table("P by grade, in ppm", columns, rows, most_rows=15)]


def _mean_p(log: HeatLog) -> str:
    return fixed(log.heats["actual_ppm"].mean())
