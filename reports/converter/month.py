"""One converter's month."""

from math import nan

from models.phosphorus.features import feature_signals
from plant.catalogue import Signal
from plant.config import Converter
from reports.accuracy import FEWEST_TO_JUDGE
from reports.converter import appendix
from reports.converter.accuracy import heat_outcomes, heat_table, lean_text, parity_charts, tolerances_ppm
from reports.converter.charges import ChargePages
from reports.converter.charts import heats_by_day, month_of_heats, p_distribution
from reports.converter.heat_list import heat_list
from reports.converter.log import HeatLog, read_heat_log
from reports.converter.turndown import turndown_tables
from reports.document import Blocks, Concern, Item, Row, Summary, Table, Text, Tile
from reports.monthly.changes import event_table
from reports.monthly.unit_month import Topic, UnitMonth
from reports.occasion import Occasion
from templates.sentences import say
from templates.wording import BLANK, clipped, counted, fixed, listed, percent, plain, share_of

MOST_TILES = 6
P = Signal("p_pct", "End-point P")


class ConverterMonth(UnitMonth):
    log: HeatLog
    before: HeatLog

    def __init__(self, occasion: Occasion, unit: Converter) -> None:
        both = read_heat_log(
            occasion.connection, unit, occasion.month_before.start, occasion.period.end, occasion.as_of
        )
        super().__init__(occasion, both, feature_signals(unit) | {P.name: P})
        self.outcomes, self.outcomes_before = heat_outcomes(self.log), heat_outcomes(self.before)
        self.charges = ChargePages(occasion, unit, self.log.heats, self.model.record.id if self.model.record else None)

    def sections(self) -> dict[Topic, Blocks]:
        return super().sections() | {
            Topic.MONEY: self.charges.money(),
            Topic.CHARGE_TABLE: [self.charges.pulpit()],
            Topic.MISSES: [self._grade_table()] if len(self.log.judged) else [],
            Topic.RUNNING: self._running(),
            Topic.TURNDOWN: turndown_tables(self.log),
            Topic.ACCURACY: self._accuracy(),
            Topic.CHOICE: appendix.choice(self.model, self.clock),
            Topic.DRIVERS: appendix.heat_drivers(self.model),
        }

    def summary(self) -> Summary:
        log, charges = self.log, self.charges
        if log.heats.empty:
            text = say("pages.no_heats", name=self.name, log=log, period="month")
            return Summary(log.unit.name, Concern.WATCH, "no heats", [text], self._tiles(), [], None)
        how_it_did = say("month.heats", name=self.name, log=log, before=self.before)
        accuracy = say("month.accuracy", subject="Predictions of P", outcomes=self.outcomes, rival=None)
        return Summary(
            log.unit.name,
            Concern.ACT if len(log.misses) else Concern.NONE,
            ", ".join(filter(None, [charges.phrase(), say("month.heats_phrase", log=log, before=self.before)])),
            list(filter(None, [charges.lead(), how_it_did, accuracy])),
            [*charges.tiles(), *self._tiles()][:MOST_TILES],
            [*self._worst_grades(), *self._attention()],
            heats_by_day(log),
        )

    def _running(self) -> Blocks:
        log, heats = self.log, self.log.analysed
        if heats.empty:
            yield Text("No heat of this month has a lab result.")
            return
        yield month_of_heats(log)
        if len(heats) >= FEWEST_TO_JUDGE:
            regimes = {name: heats[heats["regime"] == name] for name in tolerances_ppm(log)}
            yield p_distribution(regimes if len(regimes) > 1 else {"all": heats})
        yield self._grade_table() if log.judged.empty else None
        title = f"{counted(len(log.misses), 'heat')} over the limit, the worst first"
        yield heat_list(log.worst_misses, title, self.clock.day_time, most_rows=8)
        yield event_table(log)

    def _accuracy(self) -> Blocks:
        if (outcomes := self.outcomes).rows.empty:
            return [Text("No prediction of this month can be compared with a lab result.")]
        table = heat_table(self.log, outcomes.finding("this month"))
        return [table, lean_text(outcomes), outcomes.by_origin(), parity_charts(self.log), *self._error_charts()]

    def _worst_grades(self) -> list[Item]:
        by_grade = self.log.judged.groupby("grade")["over_limit"].agg(["sum", "size"]).drop("", errors="ignore")
        worst = by_grade[by_grade["sum"] > 0].sort_values("sum", ascending=False)
        names = [f"{clipped(str(grade), 20)} ({missed} of {heats})" for grade, missed, heats in worst.itertuples()]
        return [Item(Concern.ACT, f"Heats over the P limit, by grade: {listed(names, 5)}.")] if names else []

    def _tiles(self) -> list[Tile]:
        log, before = logs = self.log, self.before
        missed, earlier = (f"{len(of.misses)} ({percent(of.miss_rate)})" if len(of.judged) else BLANK for of in logs)
        mean_ppm, earlier_ppm = (fixed(each.heats["actual_ppm"].mean()) for each in logs)
        against = f"last month {earlier}" if log.unit.grades else "no limit in the plant file"
        return [
            Tile("Heats over the P limit", missed, against, Concern.ACT if len(log.misses) else Concern.NONE),
            Tile("Heats tapped", f"{len(log.heats):,}", f"last month {len(before.heats):,}"),
            Tile("Mean P, ppm", mean_ppm, f"last month {earlier_ppm}"),
            self._error_tile("Mean error of P, ppm"),
        ]

    def _grade_table(self) -> Table | None:
        """With each grade's own last month, since the shop's mean also moves with the mix of grades."""
        if (self.log.heats["grade"] == "").all():
            return None
        earlier_ppm = self.before.heats.groupby("grade")["actual_ppm"].mean()
        earlier, rows = self.before.judged.groupby("grade")["over_limit"].mean(), []
        grades = sorted(self.log.heats.groupby("grade"), key=lambda pair: (-pair[1]["over_limit"].sum(), -len(pair[1])))
        for grade, heats in grades:
            p_ppm, limit_ppm, missed = heats["actual_ppm"], heats["limit_ppm"].max(), int(heats["over_limit"].sum())
            cells = {
                "Grade": clipped(str(grade), 24) or "Not recorded",
                "Heats": f"{len(heats):,}",
                "No lab result": f"{heats['pending'].sum():,}",
                "Limit": plain(limit_ppm),
                "Mean": fixed(p_ppm.mean()),
                "Mean last month": fixed(earlier_ppm.get(str(grade), nan)),
                "95th percentile": fixed(float(p_ppm.quantile(0.95))),
                "Over limit": f"{missed} ({percent(share_of(missed, p_ppm.count()))})" if limit_ppm > 0 else BLANK,
                "Over limit last month": percent(earlier.get(str(grade), nan)),
            }
            rows.append(Row(cells, missed > 0))
        return Table("P by grade, in ppm", rows, most_rows=15)
