"""Tapping without the lab: what the chances at turndown said, and what the lab found afterwards."""

import pandas as pd

from models.phosphorus.limits import DIRECT_TAP_CHANCES, FLAG_CHANCE, calibration
from reports.converter.log import HeatLog
from reports.document import Block, Column, Row, Table
from templates.sentences import say
from templates.wording import clipped, fixed, origins, percent, plain


def turndown_blocks(log: HeatLog) -> list[Block]:
    """Returns the record by grade and the chances' calibration, if any heat has a chance, a limit and a result."""
    heats = log.judged.dropna(subset="chance_at_turndown")
    return [_by_grade(heats), _calibration(heats)] if len(heats) else []


def _by_grade(heats: pd.DataFrame) -> Table:
    def row(name: str, own: pd.DataFrame) -> Row:
        cells = [name, plain(own["limit_ppm"].max()) if own["limit_ppm"].nunique() == 1 else "", f"{len(own):,}"]
        cells.append(str(own["over_limit"].sum()))
        for chance in DIRECT_TAP_CHANCES:
            under = own["chance_at_turndown"] < chance
            cells += [f"{under.sum():,} ({percent(under.mean())})", str(own["over_limit"][under].sum())]
        return Row(cells, cells[-1] != "0")

    grades = sorted(heats.groupby("grade"), key=lambda pair: -len(pair[1]))
    rows = [row(clipped(str(grade), 24) or "Not recorded", own) for grade, own in grades]
    titles = ["Limit, ppm", "Heats", "Missed"]
    titles += [title for chance in DIRECT_TAP_CHANCES for title in (f"Under a {chance:.0%} chance", "Of those, missed")]
    safe = heats["over_limit"][heats["chance_at_turndown"] < DIRECT_TAP_CHANCES[0]]
    return Table(
        say("converter.turndown", heats=len(heats), under=len(safe), missed=safe.sum(), chance=DIRECT_TAP_CHANCES[0]),
        [Column("Grade", width_mm=30), *(Column(title, True) for title in titles)],
        [row("All grades", heats)] * (len(rows) > 1) + rows,
        f"{say('converter.turndown_note')} {origins(heats['origin'], 'prediction')}",
        most_rows=16,
    )


def _calibration(heats: pd.DataFrame) -> Table:
    bands = calibration(heats["chance_at_turndown"], heats["over_limit"])
    rows = [
        Row(
            [
                f"{band.low:.0%} to {band.high:.0%}" if band.high < 1 else f"{band.low:.0%} or more",
                f"{band.heats:,}",
                fixed(band.expected, 1),
                f"{band.fewest} to {band.most}",
                str(band.misses),
                "Too many" if band.misses > band.most else "Too few" if band.misses < band.fewest else "As foretold",
            ],
            not band.fewest <= band.misses <= band.most,
        )
        for band in bands
    ]
    figures = ["Heats", "Misses foretold", "Range that luck allows", "Misses found"]
    columns = [Column("Chance at turndown", width_mm=34), *(Column(name, True) for name in figures), Column("Verdict")]
    flagged = heats["over_limit"][heats["chance_at_turndown"] >= FLAG_CHANCE]
    note = say(
        "converter.flags",
        chance=FLAG_CHANCE,
        flagged=len(flagged),
        caught=flagged.sum(),
        misses=heats["over_limit"].sum(),
    )
    return Table(say("converter.calibration", bands=bands), columns, rows, note)
