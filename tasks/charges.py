"""Answers `tuyere advise`: the least-cost safe charge for planned heats."""

from functools import partial

import numpy as np
import pandas as pd

from models.advice.charges.adviser import FIGURES, Advice, Adviser, Status
from models.advice.charges.controls import has_prices, outcomes_of_blow, stated_miss_price
from models.advice.metallurgy import HOT_METAL_P, LIME, SILICON
from models.common.contracts import Floats
from models.phosphorus.features import feature_signals
from plant.errors import InputError
from reports.document import Chart, Concern, Tile
from tasks.answers import Answer
from tasks.heat_planning import HeatPlanning
from tasks.plans import Plans
from templates.sentences import say
from templates.wording import chance, figure, fixed, listed, plain, with_unit
lazy from reports.converter.charge_chart import chance_and_cost

SHOWN_HEATS = 60
"""A person reads so many rows. CSV and JSON have them all."""


class ChargeDesk:
    """A converter's models, loaded once for any number of questions."""

    def __init__(self, planning: HeatPlanning) -> None:
        self.planning, unit, planner, stored = planning, planning.unit, planning.planner, planning.charge_model
        self.adviser = Adviser(stored, planner, unit) if stored else Adviser.fit(planner, unit)
        self.unit, self.signals = unit, feature_signals(unit) | unit.measured
        self.currency = planning.plant.currency if has_prices(unit) else "t of lime"

    def advise(self, plans: Plans) -> Answer:
        """Returns the advice. Its rows have each advised amount under its signal's name."""
        given, known = self.planning.resolved(plans), self.adviser.model.like_grade
        if "" not in known and (blank := given["grade"] == "").any():
            where = f" Plan {blank.argmax() + 1} has none." if len(given) > 1 else ""
            raise InputError(f"Give the grade, as in grade={next(iter(known))}.{where} On record: {listed(known, 40)}.")
        # A past heat's slag and end temperature belong to the charge that it had.
        given = given.drop(columns=[name for name in outcomes_of_blow(given) if name not in plans.values])
        advice = self.adviser.advise(given)
        remarks = self._remarks(given, advice)
        rows = pd.DataFrame(
            {
                "plan": np.arange(len(given)) + 1,
                **({"heat_id": plans.values["heat_id"].tolist()} if "heat_id" in plans.values else {}),
                "grade": given["grade"].tolist(),
                **_columns(advice.advised),
                **_columns(advice.usual, "usual_"),
                **{name: advice.rows[name].to_numpy() for name in FIGURES},
                "saving_unit": self.currency,
                "status": list(map(str, advice.rows["status"])),
                "note": remarks,
            }
        )
        if len(rows) > 1:
            return self._campaign(rows, advice, self._notes(given, advice))
        if rows["saving"].isna().all():
            return Answer(remarks[0], rows)
        return self._one_heat(rows, advice, [*self._assumed(given), *self._notes(given, advice)])

    def _one_heat(self, rows: pd.DataFrame, advice: Advice, notes: list[str]) -> Answer:
        row, signals, moved = rows.to_dict("records")[0], self.signals, self.adviser.model.moved
        advised, usual = ({name: row[prefix + name] for name in advice.advised.columns} for prefix in ("", "usual_"))
        verdict = say(
            "charges.one_heat", row=row, advised=advised, usual=usual, signals=signals, currency=self.currency
        )
        lines = [
            *((with_unit(signals[name]), plain(advised[name], 3), plain(usual[name], 3)) for name in advised),
            ("Predicted P, ppm", fixed(row["predicted_ppm"]), fixed(row["usual_predicted_ppm"])),
            ("Chance over the limit", chance(row["chance_over_limit"]), chance(row["usual_chance_over_limit"])),
        ]
        concern = Concern.ACT if row["status"] == Status.LEAST_RISKY else Concern.NONE
        tiles = [Tile(label, value, f"usual {was} for this hot metal") for label, value, was in lines[:-2]]
        tiles.append(Tile(*lines[-1][:2], f"usual {lines[-1][2]}", concern))
        if broken := advice.rows["limits"].iloc[0]:
            notes.insert(0, say("charges.remark", status="", limits=broken, grade=row["grade"], signals=signals))
        chart = partial(self._chart, advice, LIME if LIME in moved else moved[0]) if moved else None
        table = pd.DataFrame(lines, columns=["", "Advised", "Usual"])
        return Answer(verdict, rows, {"The charge": table}, notes, tiles=tiles, chart=chart)

    def _campaign(self, rows: pd.DataFrame, advice: Advice, notes: list[str]) -> Answer:
        verdict = say(
            "charges.many_heats",
            advised=int(rows["saving"].count()),
            plans=len(rows),
            unsafe=int((rows["status"] == Status.LEAST_RISKY).sum()),
            saving=rows["saving"].sum(),
            misses=rows["chance_over_limit"].sum(),
            usual_misses=rows["usual_chance_over_limit"].sum(),
            currency=self.currency,
        )
        shown = rows.head(SHOWN_HEATS)
        table = {"Heat": shown["heat_id" if "heat_id" in shown else "plan"], "Grade": shown["grade"]}
        for name in advice.advised.columns:
            table[with_unit(self.signals[name])] = shown[name].map(partial(plain, digits=3))
            table[f"Usual {self.signals[name].label.lower()}"] = shown[f"usual_{name}"].map(partial(plain, digits=3))
        table["P, ppm"], table["Chance"] = shown["predicted_ppm"].map(fixed), shown["chance_over_limit"].map(chance)
        saving = shown["saving"].map(fixed if has_prices(self.unit) else partial(figure, digits=2))
        table[f"Saving, {self.currency}".rstrip(", ")] = saving
        title = "The charges" if len(shown) == len(rows) else f"The first {len(shown)} charges; CSV has all"
        by_remark = rows[rows["note"] != ""].groupby("note", sort=False)["plan"]
        remarks = [f"Plan {listed(map(str, plans), 6)}: {remark}" for remark, plans in by_remark][:10]
        return Answer(verdict, rows, {title: pd.DataFrame(table)}, [*remarks, *notes])

    def _remarks(self, given: pd.DataFrame, advice: Advice) -> list[str]:
        return [
            say("converter.out_of_reach", inputs=beyond, signals=self.signals)
            if status == Status.OUT_OF_REACH
            else say("charges.remark", status=status, limits=limits, grade=grade, signals=self.signals)
            for status, limits, grade, beyond in zip(
                advice.rows["status"], advice.rows["limits"], given["grade"], advice.out_of_reach, strict=True
            )
        ]

    def _assumed(self, given: pd.DataFrame) -> list[str]:
        """Hot-metal Si and P matter too much to be assumed in silence."""
        usual, stated = self.planning.usual(given["grade"].iloc[0]), given.dropna(axis=1).columns
        amounts = {name: usual[name] for name in (SILICON, HOT_METAL_P) if name in usual and name not in stated}
        return [say("charges.assumed", amounts=amounts, signals=self.signals)] if amounts else []

    def _notes(self, given: pd.DataFrame, advice: Advice) -> list[str]:
        model, unit, signals = self.adviser.model, self.unit, self.signals
        replaced = [name for name in model.moved if name in given and given[name].notna().any()]
        unchecked = advice.situation.unchecked if advice.situation else []
        named = {"needs_trial": model.needs_trial, "unchecked": unchecked, "replaced": replaced}
        miss_price = stated_miss_price(unit)
        return [
            *(say(f"charges.{sentence}", names=names, signals=signals) for sentence, names in named.items() if names),
            say("charges.pricing", has_prices=has_prices(unit), miss_price=miss_price, currency=self.currency),
            say("charges.caveat", moved=model.moved, signals=signals),
        ]

    def _chart(self, advice: Advice, control: str) -> Chart:
        signal, advised, usual = self.signals[control], advice.advised[control].iloc[0], advice.usual[control].iloc[0]
        title = say("charges.curve_title", signal=signal, amount=advised, status=advice.rows["status"].iloc[0])
        return chance_and_cost(self.adviser.curve(advice, control), signal, advised, usual, self.currency, title)


def _columns(amounts: pd.DataFrame, prefix: str = "") -> dict[str, Floats]:
    return {prefix + name: values for name, values in zip(amounts.columns, amounts.to_numpy().T, strict=True)}
