"""The monthly report's pages on the charge: what the advice adds up to, and the table for the pulpit."""

import pandas as pd

from db.charges import advised_heats, load_charge_table
from models.advice.charges.adviser import Status
from models.advice.charges.controls import has_prices, stated_miss_price
from models.advice.charges.pulpit import Cell
from models.advice.charges.totals import Total, Totals
from plant.config import Converter
from reports.document import Blocks, Row, Table, Text, Tile
from reports.occasion import Occasion
from templates.sentences import say
from templates.wording import BLANK, clipped, fixed, origins, plain

MOST_GRADES = 10


class ChargePages:
    """`heats` has the month's `heat_id` (the key), `tapped_at`, `grade` and `over_limit`."""

    def __init__(self, occasion: Occasion, unit: Converter, heats: pd.DataFrame, model_id: int | None) -> None:
        self.occasion, self.unit, self.heats_made = occasion, unit, len(heats)
        self.currency, self.priced = occasion.plant.currency, has_prices(unit)
        advice = advised_heats(occasion.connection, unit, heats["heat_id"].tolist())
        advice = heats[["heat_id", "tapped_at", "grade", "over_limit"]].merge(advice, on="heat_id")
        advice = advice[advice["status"].isin([Status.CHEAPEST, Status.LEAST_RISKY])]
        self.heats, self.suspect = advice.dropna(subset="chance_charged"), advice["chance_charged"].isna().sum()
        self.totals = Totals.of(self.heats, unit) if len(self.heats) else None
        self.table = load_charge_table(occasion.connection, unit, model_id) if model_id else None
        self.untold = self.table and self.table.needs_trial
        self.flux_title = f"{'Flux' if self.priced else 'Lime'} given away, t"

    def lead(self) -> str:
        """Returns the sentence with which page one opens, if any heat of the month has advice."""
        facts = {"totals": self.totals, "currency": self.currency, "has_prices": self.priced}
        return say("charges.lead", name=clipped(self.unit.name, 30), **facts) if self.totals else ""

    def phrase(self) -> str:
        """Returns a few words for the headline, if there is something to save."""
        facts = {"totals": self.totals, "currency": self.currency, "has_prices": self.priced}
        return say("charges.phrase", **facts) if self.totals and self.totals.money.low > 0 else ""

    def tiles(self) -> list[Tile]:
        """Returns the key figures for page one."""
        if (totals := self.totals) is None:
            return []
        figures = {
            self._in_money("To save"): totals.money if self.priced else None,
            self.flux_title: totals.flux_t,
            "Avoidable misses": totals.avoidable_misses,
        }
        return [Tile(name, _rounded(each, each.value), _interval(each)) for name, each in figures.items() if each]

    def money(self) -> Blocks:
        """Returns the section on flux given away and avoidable misses."""
        unit = self.unit
        if self.totals is None:
            has_limits = any(grade.turndown_limit_ppm for grade in unit.grades.values())
            why = say("charges.no_totals", has_limits=has_limits, needs_trial=self.untold, signals=unit.measured)
            return [Text(why), Text(self._needs_trial())]
        by_grade = [(grade, heats, Totals.of(heats, unit)) for grade, heats in self.heats.groupby("grade")]
        by_grade.sort(key=lambda entry: -entry[2].money.value)
        rows = [Row(self._cells("All", self.heats, self.totals), marked=True)]
        for grade, heats, totals in by_grade if len(by_grade) > 1 else ():
            rows.append(Row(self._cells(clipped(str(grade), 16) or BLANK, heats, totals)))
        counts = {"counted_heats": len(self.heats), "heats": self.heats_made, "suspect": self.suspect}
        method = say("charges.method", origins=origins(self.heats["origin"], "heat"), **counts)
        pricing = say(
            "charges.pricing", has_prices=self.priced, miss_price=stated_miss_price(unit), currency=self.currency
        )
        note = f"{method} {pricing} {self._needs_trial()}"
        return [Table("What the advised charges would have changed, by grade", rows, note, MOST_GRADES + 1)]

    def pulpit(self) -> Table | None:
        """Returns the page with the advised charge by grade and hot metal."""
        table, signals, rows = self.table, self.unit.measured, []
        if table is None or not table.grades:
            return None
        places = 2 if all(round(si_pct, 2) == si_pct for si_pct in table.silicon_pct if si_pct) else 4
        titles = [f"Si {fixed(si_pct, places)}%" if si_pct else "Charge" for si_pct in table.silicon_pct]
        for grade in table.grades:
            basis = say("charges.table_grade", limit_ppm=grade.limit_ppm, assumed=grade.assumed, signals=signals)
            for place, (p_pct, cells) in enumerate(zip(grade.phosphorus_pct, grade.cells, strict=True), 1):
                name = clipped(grade.grade, 16) or "All" if place == 1 else ""
                texts = {"Grade": name, "Hot-metal P, %": fixed(p_pct, 3) if p_pct else ""}
                texts |= zip(titles, map(_cell, cells), strict=True)
                rows.append(Row(texts, marked=place == 1, detail=basis if place == len(grade.cells) else ""))
        every = [cell for grade in table.grades for row in grade.cells for cell in row]
        reading = say(
            "charges.table_note",
            date=self.occasion.clock.date(self.occasion.as_of),
            unsafe=any(cell.status is Status.LEAST_RISKY for cell in every),
            blank=any(not cell.amounts for cell in every),
            left_out=table.grades_left_out,
        )
        title = say("charges.table_title", controls=table.controls, signals=signals, has_silicon=table.silicon_pct[0])
        caveat = say("charges.caveat", moved=table.controls, signals=signals)
        return Table(title, rows, f"{reading} {caveat} {self._needs_trial()}", len(rows))

    def _in_money(self, title: str) -> str:
        return f"{title}, {self.currency}" if self.currency else title

    def _cells(self, name: str, heats: pd.DataFrame, totals: Totals) -> dict[str, str]:
        return {
            "Grade": name,
            "Heats": fixed(totals.heats),
            self.flux_title: _with_margin(totals.flux_t),
            self._in_money("Materials"): _with_margin(totals.materials if self.priced else None),
            "Misses (expected)": f"{heats['over_limit'].sum()} ({fixed(totals.expected_misses, 1)})",
            "Avoidable misses": _with_margin(totals.avoidable_misses),
            self._in_money("In all"): _with_margin(None if stated_miss_price(self.unit) is None else totals.money),
        }

    def _needs_trial(self) -> str:
        return say("charges.needs_trial", names=self.untold, signals=self.unit.measured) if self.untold else ""


def _rounded(total: Total, value: float) -> str:
    return say("charges.rounded", total=total, value=value)


def _interval(total: Total) -> str:
    return f"{_rounded(total, total.low)} to {_rounded(total, total.high)}" if total.margin > 0 else "an estimate"


def _with_margin(total: Total | None) -> str:
    if total is None:
        return BLANK
    return _rounded(total, total.value) + (f" ± {_rounded(total, total.margin)}" if total.margin > 0 else "")


def _cell(cell: Cell) -> str:
    amounts = " / ".join(plain(amount, 3) for amount in cell.amounts)
    return f"! {amounts}" if cell.status is Status.LEAST_RISKY else amounts or BLANK
