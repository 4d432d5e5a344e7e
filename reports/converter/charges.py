"""The monthly report's pages on the charge: what the advice adds up to, and the table for the pulpit."""

import pandas as pd

from db.charges import advised_heats, load_charge_table
from models.advice.charges.adviser import Status
from models.advice.charges.controls import has_prices, stated_miss_price
from models.advice.charges.pulpit import Cell, ChargeTable
from models.advice.charges.totals import Total, Totals
from plant.config import Converter
from reports.document import Block, Column, Row, Table, Text, Tile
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

    def lead(self) -> list[str]:
        """Returns the sentence with which page one opens, if any heat of the month has advice."""
        facts = {"totals": self.totals, "currency": self.currency, "has_prices": self.priced}
        return [say("charges.lead", name=clipped(self.unit.name, 30), **facts)] if self.totals else []

    def phrase(self) -> list[str]:
        """Returns a few words for the headline, if there is something to save."""
        facts = {"totals": self.totals, "currency": self.currency, "has_prices": self.priced}
        return [say("charges.phrase", **facts)] if self.totals and self.totals.money.low > 0 else []

    def tiles(self) -> list[Tile]:
        """Returns the key figures for page one."""
        if (totals := self.totals) is None:
            return []
        figures = {
            f"To save, {self.currency}".rstrip(", "): totals.money if self.priced else None,
            self._flux_title: totals.flux_t,
            "Avoidable misses": totals.avoidable_misses,
        }
        return [Tile(name, _rounded(each, each.value), _interval(each)) for name, each in figures.items() if each]

    def money(self) -> list[Block]:
        """Returns the section on flux given away and avoidable misses."""
        unit, untold = self.unit, self._needs_trial()
        if self.totals is None:
            has_limits = any(grade.turndown_limit_ppm for grade in unit.grades.values())
            why = say("charges.no_totals", has_limits=has_limits, needs_trial=untold, signals=unit.measured)
            return [Text(text) for text in (why, *untold) if text]
        by_grade = [(grade, heats, Totals.of(heats, unit)) for grade, heats in self.heats.groupby("grade")]
        by_grade.sort(key=lambda entry: -entry[2].money.value)
        rows = [self._row("All", self.heats, self.totals, marked=True)]
        if len(by_grade) > 1:
            rows += [self._row(clipped(str(grade), 16) or BLANK, heats, totals) for grade, heats, totals in by_grade]
        in_money = f", {self.currency}" if self.currency else ""
        columns = [
            Column("Grade", width_mm=21),
            Column("Heats", True, 11),
            Column(self._flux_title, True),
            Column(f"Materials{in_money}", True),
            Column("Misses (expected)", True, 17),
            Column("Avoidable misses", True, 27),
            Column(f"In all{in_money}", True),
        ]
        made = origins(self.heats["origin"], "heat")
        method = say(
            "charges.method", counted_heats=len(self.heats), heats=self.heats_made, suspect=self.suspect, origins=made
        )
        note = " ".join([method, self._pricing(), *untold])
        return [Table("What the advised charges would have changed, by grade", columns, rows, note, MOST_GRADES + 1)]

    def pulpit(self) -> list[Block]:
        """Returns the page with the advised charge by grade and hot metal."""
        table, signals = self.table, self.unit.measured
        if table is None or not table.grades:
            return []
        rows = []
        for grade in table.grades:
            for place, (p_pct, cells) in enumerate(zip(grade.phosphorus_pct, grade.cells, strict=True), 1):
                name = clipped(grade.grade, 16) or "All" if place == 1 else ""
                basis = say("charges.table_grade", limit_ppm=grade.limit_ppm, assumed=grade.assumed, signals=signals)
                texts = [name, fixed(p_pct, 3) if p_pct else "", *map(_cell, cells)]
                rows.append(Row(texts, marked=place == 1, detail=basis if place == len(grade.cells) else ""))
        columns = [Column("Grade", width_mm=22), Column("Hot-metal P, %", True, 20)]
        columns += [Column(f"Si {fixed(si_pct, 2)}%" if si_pct else "Charge", True) for si_pct in table.silicon_pct]
        title = say("charges.table_title", controls=table.controls, signals=signals, has_silicon=table.silicon_pct[0])
        return [Table(title, columns, rows, " ".join([self._reading(table), *self._needs_trial()]), len(rows))]

    @property
    def _flux_title(self) -> str:
        return f"{'Flux' if self.priced else 'Lime'} given away, t"

    def _row(self, name: str, heats: pd.DataFrame, totals: Totals, *, marked: bool = False) -> Row:
        cells = [
            name,
            fixed(totals.heats),
            _with_margin(totals.flux_t),
            _with_margin(totals.materials if self.priced else None),
            f"{heats['over_limit'].sum()} ({fixed(totals.expected_misses, 1)})",
            _with_margin(totals.avoidable_misses),
            _with_margin(None if stated_miss_price(self.unit) is None else totals.money),
        ]
        return Row(cells, marked)

    def _pricing(self) -> str:
        miss_price = stated_miss_price(self.unit)
        return say("charges.pricing", has_prices=self.priced, miss_price=miss_price, currency=self.currency)

    def _needs_trial(self) -> list[str]:
        names = self.table.needs_trial if self.table else []
        return [say("charges.needs_trial", names=names, signals=self.unit.measured)] if names else []

    def _reading(self, table: ChargeTable) -> str:
        cells = [cell for grade in table.grades for row in grade.cells for cell in row]
        reading = say(
            "charges.table_note",
            date=self.occasion.clock.date(self.occasion.as_of),
            unsafe=any(cell.status is Status.LEAST_RISKY for cell in cells),
            blank=any(not cell.amounts for cell in cells),
            left_out=table.grades_left_out,
        )
        return f"{reading} {say('charges.caveat', moved=table.controls, signals=self.unit.measured)}"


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
