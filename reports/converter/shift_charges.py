"""A shift's charges beside those that would have been advised: what the next shift can do differently."""

import numpy as np
from sqlalchemy import Connection

from db.charges import advised_heats
from reports.converter.log import HeatLog
from reports.document import Concern, Item, Record, Row, Table
from templates.sentences import say
from templates.wording import chance, clipped, plain, with_unit

MIN_CHANCE_GAP = 0.1
"""A charge is worth a word on page one if the advised one would have lowered the chance of a miss by this much."""


class ShiftCharges:
    def __init__(self, connection: Connection, log: HeatLog) -> None:
        advice = advised_heats(connection, log.unit, log.heats["heat_id"].tolist())
        heats = advice.merge(log.heats[["heat_id", "number", "grade"]])
        heats["gap"] = heats["chance_charged"] - heats["chance_advised"]
        self.measured = log.unit.measured
        self.heats = [
            each for each in heats.sort_values("gap", ascending=False).to_dict("records") if charged_and_advised(each)
        ]

    def items(self) -> list[Item]:
        """Returns a line on the heat whose charge added the most risk, if any added much."""
        risky = [heat for heat in self.heats if heat["gap"] >= MIN_CHANCE_GAP]
        if not risky:
            return []
        amounts = [(self.measured[name], *each) for name, each in charged_and_advised(risky[0]).items()]
        return [Item(Concern.TRY, say("converter.risky_charge", heat=risky[0], amounts=amounts, count=len(risky)))]

    def table(self) -> Table:
        """Returns the heats that have advice, the one that it would have helped most first."""
        names, rows = dict.fromkeys(name for heat in self.heats for name in charged_and_advised(heat)), []
        for heat in self.heats:
            cells = {"Heat": clipped(heat["number"], 20), "Grade": clipped(heat["grade"], 14)}
            for name in names:
                charged, advised = charged_and_advised(heat).get(name, (np.nan, np.nan))
                cells[with_unit(self.measured[name])] = f"{plain(charged, 4)} ({plain(advised, 4)})"
            cells["Chance over"] = f"{chance(heat['chance_charged'])} ({chance(heat['chance_advised'])})"
            rows.append(Row(cells, heat["gap"] >= MIN_CHANCE_GAP))
        return Table(say("converter.charges_title"), rows, say("converter.charges_note"), 6)


def charged_and_advised(advice: Record) -> dict[str, tuple[float, float]]:
    """Returns the two amounts by control, from a row of `advised_heats`. A heat that got no advice has none."""
    amounts = zip(advice["signals"], advice["charged"], advice["advised"], strict=True)
    return {name: (charged, advised) for name, charged, advised in amounts if np.isfinite(advised)}
