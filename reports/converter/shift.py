"""One converter's shift: its heats against their limits, and what earlier shifts left open."""

from datetime import timedelta

import pandas as pd

from plant.config import Converter
from reports.converter.accuracy import LONGEST_TRAIL, heat_errors
from reports.converter.charts import handover_heats
from reports.converter.heat_list import heat_list, lab_result, p_range, why
from reports.converter.log import read_heat_log
from reports.converter.shift_charges import ShiftCharges
from reports.data_problems import find_problems, problem_block, problem_items
from reports.document import Block, Chart, Concern, Item, Record, Summary, Text, Tile
from reports.occasion import Occasion
from reports.windows import departure_block, left_windows, windows_in_force
from templates.wording import BLANK, ORIGIN, chance, clipped, counted, listed, plain

TREND = timedelta(hours=24)
AWAITED = timedelta(hours=24)
"""Many shops never analyse some heats, so a result is awaited only this long."""
ALL_OF = {1: "it", 2: "both"}


class ConverterShift:
    def __init__(self, occasion: Occasion, unit: Converter) -> None:
        connection, period, as_of, clock = occasion.connection, occasion.period, occasion.as_of, occasion.clock
        self.period, self.clock, self.name = period, clock, clipped(unit.name, 30)
        trail = read_heat_log(connection, unit, period.end - LONGEST_TRAIL, period.end, as_of)
        self.log = trail.during(period.start, period.end)
        self.windows = windows_in_force(connection, unit, period.start)
        self.checks = self.log.adherence(self.windows)
        self.charges = ShiftCharges(connection, self.log)
        self.problems = find_problems(connection, self.log, as_of, clock)
        earlier = trail.during(trail.start, period.start)
        self.late_misses = earlier.worst_misses.loc[lambda heats: heats["lab_at"] >= period.start]
        day_before = trail.during(period.start - AWAITED, period.start)
        self.still_pending = day_before.pending
        # A result with no time of its own is dated by the lab delay, and may in truth have come after the last report.
        told = day_before.misses[day_before.misses["lab_at"] < period.start]
        self.undated_misses = told[told["lab_at"] - told["tapped_at"] == timedelta(minutes=unit.lab_delay_min)]
        self.at_risk = pd.concat([self.still_pending, self.log.pending]).query("flagged")

    def summary(self) -> Summary:
        attention = [
            *self._heat_items(),
            *self.charges.items(),
            *left_windows(self.windows, self.checks[self.checks["row"].isin(self.log.misses.index)], "missed heat"),
            *problem_items(self.problems),
        ]
        concern = min([Concern.WATCH if self.log.silent else Concern.NONE, *(item.concern for item in attention)])
        return Summary(
            self.log.unit.name, concern, self._phrase(), self._sentences(), self._tiles(), attention, self._chart()
        )

    def evidence(self) -> list[Block]:
        return [
            *self._heat_tables(),
            *self.charges.blocks(),
            departure_block(self.windows, self.checks, self.log),
            problem_block(self.problems, most_rows=4),
            *heat_errors(self.log),
        ]

    def _phrase(self) -> str:
        log = self.log
        if log.heats.empty:
            parts = ["no heats"]
        elif len(log.misses):
            parts = [f"{len(log.misses)} of {counted(len(log.heats), 'heat')} over P limit"]
        else:
            parts = [
                f"{counted(len(log.judged), 'heat')} within P limit"
                if len(log.judged)
                else counted(len(log.heats), "heat")
            ]
        if log.judged.empty and len(log.pending) < len(log.heats):
            parts.append(f"P {p_range(log.heats)}")
        if len(self.late_misses):
            parts.append(f"{len(self.late_misses)} earlier over")
        if len(self.at_risk) or len(log.pending):
            parts.append(f"{len(self.at_risk)} at risk" if len(self.at_risk) else f"{len(log.pending)} pending")
        return ", ".join(parts)

    def _sentences(self) -> list[str]:
        log = self.log
        if log.heats.empty:
            latest = f"; its latest is from {self.clock.date_time(log.latest_tap)}" if log.latest_tap else ""
            first = f"{self.name} has no heats on record for this shift{latest}."
        else:
            met = len(log.judged) - len(log.misses)
            unlimited = log.heats[log.heats["limit_ppm"].isna() & ~log.heats["pending"]]
            outcomes = [
                (len(log.misses), "missed the P limit"),
                (met, "met it" if len(log.misses) else "met the P limit"),
                (len(unlimited), f"ended at {p_range(unlimited)} with no P limit in the plant file"),
                (len(log.pending), "awaits the lab" if len(log.pending) == 1 else "await the lab"),
            ]
            results = listed(f"{count} {words}" for count, words in outcomes if count)
            if alike := next((words for count, words in outcomes if count == len(log.heats)), None):
                results = f"{ALL_OF.get(len(log.heats), 'all')} {alike}"
            first = f"{self.name} tapped {counted(len(log.heats), 'heat')}: {results}."
        sentences = [first]
        if len(self.late_misses):
            sentences.append(f"Late lab results put {counted(len(self.late_misses), 'earlier heat')} over the limit.")
        if len(self.at_risk):
            sentences.append(f"Still without a result and at risk of missing: {_names(self.at_risk)}.")
        return sentences

    def _heat_items(self) -> list[Item]:
        items = []
        few = len(self.log.misses) + len(self.late_misses) <= 3
        for heats, opening in (
            (self.log.worst_misses, "Over the P limit"),
            (self.late_misses, "Late miss from an earlier shift"),
        ):
            if len(heats) > 2 and not few:
                items.append(
                    Item(Concern.ACT, f"{opening}: {listed(map(_against_limit, heats.to_dict('records')), 3)}.")
                )
            else:
                items += [
                    Item(Concern.ACT, f"{opening}: {_against_limit(heat)}. {why(heat)}")
                    for heat in heats.to_dict("records")
                ]
        if len(self.at_risk):
            risks = (
                f"{clipped(heat['number'], 18)} ({chance(heat['chance_over_limit'])} chance of missing)"
                for heat in self.at_risk.sort_values("chance_over_limit", ascending=False).to_dict("records")
            )
            items.append(Item(Concern.ACT, f"At risk, so wait for the lab: {listed(risks, 3)}."))
        if len(self.undated_misses):
            misses = listed(map(_against_limit, self.undated_misses[::-1].to_dict("records")), 3)
            items.append(Item(Concern.WATCH, f"Over the limit in the day before: {misses}."))
        unflagged = pd.concat([self.still_pending, self.log.pending]).query("not flagged")
        if len(unflagged):
            items.append(Item(Concern.WATCH, f"Lab result pending: {_names(unflagged, 6)}."))
        return items

    def _tiles(self) -> list[Tile]:
        log = self.log
        predicted = log.heats["origin"].value_counts()
        made = [f"{predicted[origin]} {word}" for origin, word in ORIGIN.items() if origin and origin in predicted]
        return [
            Tile("Heats tapped", str(len(log.heats)), f"predictions: {', '.join(made) or 'none'}"),
            Tile(
                "Over the P limit",
                str(len(log.misses)) if len(log.judged) else BLANK,
                f"of {len(log.judged)} with result and limit" if log.unit.grades else "no limit in the plant file",
                Concern.ACT if len(log.misses) else Concern.NONE,
            ),
            Tile(
                "Awaiting the lab",
                str(len(log.pending)),
                f"and {len(self.still_pending) or 'none'} from earlier shifts",
                Concern.WATCH if len(self.at_risk) else Concern.NONE,
            ),
            Tile(
                "Late misses",
                str(len(self.late_misses)) if log.unit.grades else BLANK,
                "carried from earlier shifts" if log.unit.grades else "no limit in the plant file",
                Concern.ACT if len(self.late_misses) else Concern.NONE,
            ),
        ]

    def _chart(self) -> Chart | None:
        day = self.log.during(min(self.period.start, self.period.end - TREND), self.period.end)
        return handover_heats(day, self.period)

    def _heat_tables(self) -> list[Block]:
        blocks: list[Block] = []
        heats = self.log.heats
        if heats.empty:
            blocks.append(Text("No heat is on record for this shift."))
        else:
            ordered = heats.assign(nearness=heats["actual_ppm"] / heats["limit_ppm"]).sort_values(
                ["over_limit", "pending", "nearness", "chance_over_limit"], ascending=False
            )
            title = f"The shift's {len(heats)} heats" if len(heats) > 1 else "The shift's heat"
            title += "" if ordered.index.is_monotonic_increasing else ", the most worrying first"
            blocks.append(heat_list(ordered, title, self.clock.time, most_rows=36))
        kinds = {
            "newly over the limit": self.late_misses,
            "over the limit in the day before": self.undated_misses[::-1],
            "still pending": self.still_pending.sort_values("chance_over_limit", ascending=False),
        }
        if counts := listed(f"{len(heats)} {kind}" for kind, heats in kinds.items() if len(heats)):
            carried = pd.concat(kinds.values())
            blocks.append(
                heat_list(carried, f"Carried from earlier shifts: {counts}", self.clock.day_time, most_rows=6)
            )
        return blocks


def _names(heats: pd.DataFrame, most: int = 3) -> str:
    return listed((clipped(heat_id, 18) for heat_id in heats["number"]), most)


def _against_limit(heat: Record) -> str:
    grade = f" ({clipped(heat['grade'], 12)})" if heat["grade"] else ""
    return f"{clipped(heat['number'], 18)}{grade} at {lab_result(heat)} ppm against {plain(heat['limit_ppm'])}"
