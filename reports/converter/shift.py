"""One converter's shift: its heats against their limits, and what earlier shifts left open."""

from datetime import timedelta

import pandas as pd

from plant.config import Converter
from reports.converter.accuracy import heat_outcomes, heat_table
from reports.converter.charts import handover_heats
from reports.converter.heat_list import heat_list, lab_result, p_range, why
from reports.converter.log import HeatLog, read_heat_log
from reports.converter.shift_charges import ShiftCharges
from reports.data_problems import problem_block, problem_items
from reports.document import Blocks, Concern, Item, Record, Summary, Text, Tile
from reports.log import WEEK
from reports.occasion import Occasion
from reports.shift import UnitShift
from reports.windows import departure_block, left_windows
from templates.sentences import say
from templates.wording import BLANK, ORIGIN, chance, clipped, listed, plain

TREND = timedelta(hours=24)
AWAITED = timedelta(hours=24)
"""Many shops never analyse some heats, so a result is awaited only this long."""
LONGEST_TRAIL = timedelta(days=30)
ENOUGH_HEATS = 50


class ConverterShift(UnitShift):
    log: HeatLog

    def __init__(self, occasion: Occasion, unit: Converter) -> None:
        start, end = occasion.period.start, occasion.period.end
        trail = read_heat_log(occasion.connection, unit, end - LONGEST_TRAIL, end, occasion.as_of)
        super().__init__(occasion, trail)
        self.charges = ShiftCharges(occasion.connection, self.log)
        self.late_misses = trail.during(trail.start, start).worst_misses.loc[lambda heats: heats["lab_at"] >= start]
        day_before = trail.during(start - AWAITED, start)
        self.still_pending = day_before.pending
        # A result with no time of its own is dated by the lab delay, and may in truth have come after the last report.
        told = day_before.misses[day_before.misses["lab_at"] < start]
        self.undated_misses = told[told["lab_at"] - told["tapped_at"] == timedelta(minutes=unit.lab_delay_min)][::-1]
        pending = pd.concat([self.still_pending, self.log.pending])
        self.at_risk, self.unflagged = pending[pending["flagged"]], pending[~pending["flagged"]]

    def summary(self) -> Summary:
        log, late = self.log, len(self.late_misses)
        attention = [
            *self._heat_items(),
            *self.charges.items(),
            *left_windows(self.windows, self.checks[self.checks["row"].isin(log.misses.index)], "missed heat"),
            *problem_items(self.problems),
        ]
        concern = min([Concern.WATCH if log.silent else Concern.NONE, *(item.concern for item in attention)])
        phrase = say("shift.heats_phrase", log=log, p_range=p_range(log.heats), late=late, at_risk=len(self.at_risk))
        unlimited = log.analysed[log.analysed["limit_ppm"].isna()]
        sentences = [
            say("shift.heats", name=self.name, log=log, unlimited=len(unlimited), p_range=p_range(unlimited))
            if len(log.heats)
            else say("pages.no_heats", name=self.name, log=log, period="shift"),
            *filter(None, [say("shift.carried", late=late, at_risk=_names(self.at_risk))]),
        ]
        chart = handover_heats(log.during(min(log.start, log.end - TREND), log.end), self.period)
        return Summary(log.unit.name, concern, phrase, sentences, self._tiles(), attention, chart)

    def evidence(self) -> Blocks:
        heats = self.log.heats
        ordered = heats.assign(nearness=heats["actual_ppm"] / heats["limit_ppm"]).sort_values(
            ["over_limit", "pending", "nearness", "chance_over_limit"], ascending=False
        )
        title = say("shift.heats_title", count=len(heats), in_order=ordered.index.is_monotonic_increasing)
        yield heat_list(ordered, title, self.clock.time, most_rows=36) or Text("No heat is on record for this shift.")
        carried = {
            "newly over the limit": self.late_misses,
            "over the limit in the day before": self.undated_misses,
            "still pending": self.still_pending.sort_values("chance_over_limit", ascending=False),
        }
        counts = listed(f"{len(heats)} {kind}" for kind, heats in carried.items() if len(heats))
        yield heat_list(pd.concat(carried.values()), f"Carried from earlier shifts: {counts}", self.clock.day_time, 6)
        yield self.charges.table()
        yield departure_block(self.windows, self.checks, self.log)
        yield problem_block(self.problems, most_rows=4)

    def errors(self) -> Blocks:
        spans, end = {"in this shift": self.log}, self.log.end
        spans |= {f"over {trail.days} days": self.log.during(end - trail, end) for trail in (WEEK, LONGEST_TRAIL)}
        span = next((span for span, log in spans.items() if len(log.scored) >= ENOUGH_HEATS), list(spans)[-1])
        if (outcomes := heat_outcomes(spans[span])).rows.empty:
            return [Text(f"{self.name} has no prediction with a lab result in the last {LONGEST_TRAIL.days} days.")]
        table = heat_table(spans[span], outcomes.finding(span), by_regime=False)
        return self._error_blocks(table, outcomes, heat_outcomes(self.log))

    def _heat_items(self) -> list[Item]:
        urgent, few = [], len(self.log.misses) + len(self.late_misses) <= 3
        misses = {"Over the P limit": self.log.worst_misses, "Late miss from an earlier shift": self.late_misses}
        for opening, heats in misses.items():
            if few or len(heats) <= 2:
                urgent += [f"{opening}: {_against_limit(heat)}. {why(heat)}" for heat in heats.to_dict("records")]
            else:
                urgent.append(f"{opening}: {listed(map(_against_limit, heats.to_dict('records')), 3)}.")
        risky = self.at_risk.sort_values("chance_over_limit", ascending=False).to_dict("records")
        risks = (
            f"{clipped(heat['number'], 18)} ({chance(heat['chance_over_limit'])} chance of missing)" for heat in risky
        )
        undated = listed(map(_against_limit, self.undated_misses.to_dict("records")), 3)
        lists = [
            (Concern.ACT, "At risk, so wait for the lab", listed(risks, 3)),
            (Concern.WATCH, "Over the limit in the day before", undated),
            (Concern.WATCH, "Lab result pending", _names(self.unflagged, 6)),
        ]
        items = [Item(Concern.ACT, text) for text in urgent]
        return items + [Item(concern, f"{opening}: {names}.") for concern, opening, names in lists if names]

    def _tiles(self) -> list[Tile]:
        log, late, earlier = (
            self.log,
            len(self.late_misses),
            f"and {len(self.still_pending) or 'none'} from earlier shifts",
        )
        predicted = log.heats["origin"].value_counts()
        made = [f"{predicted[origin]} {word}" for origin, word in ORIGIN.items() if origin and origin in predicted]
        no_limit = "" if log.unit.grades else "no limit in the plant file"
        return [
            Tile("Heats tapped", str(len(log.heats)), f"predictions: {', '.join(made) or 'none'}"),
            Tile(
                "Over the P limit",
                str(len(log.misses)) if len(log.judged) else BLANK,
                no_limit or f"of {len(log.judged)} with result and limit",
                Concern.ACT if len(log.misses) else Concern.NONE,
            ),
            Tile(
                "Awaiting the lab", str(len(log.pending)), earlier, Concern.WATCH if len(self.at_risk) else Concern.NONE
            ),
            Tile(
                "Late misses",
                BLANK if no_limit else str(late),
                no_limit or "carried from earlier shifts",
                Concern.ACT if late else Concern.NONE,
            ),
        ]


def _names(heats: pd.DataFrame, most: int = 3) -> str:
    return listed((clipped(heat_id, 18) for heat_id in heats["number"]), most)


def _against_limit(heat: Record) -> str:
    grade = f" ({clipped(heat['grade'], 12)})" if heat["grade"] else ""
    return f"{clipped(heat['number'], 18)}{grade} at {lab_result(heat)} ppm against {plain(heat['limit_ppm'])}"
