"""Tapping without the lab: what the chances at turndown said, and what the lab found afterwards."""

import pandas as pd

from models.phosphorus.limits import DIRECT_TAP_CHANCES, FLAG_CHANCE, calibration
from reports.converter.log import HeatLog
from reports.document import Blocks, Row, Table
from templates.sentences import say
from templates.wording import clipped, fixed, origins, percent, plain


def turndown_tables(log: HeatLog) -> Blocks:
    """Returns the record by grade and the chances' calibration, if any heat has a chance, a limit and a result."""
    heats = log.judged.dropna(subset="chance_at_turndown")
    return [_by_grade(heats), _calibration(heats)] if len(heats) else []


def _by_grade(heats: pd.DataFrame) -> Table:
    def row(name: str, own: pd.DataFrame) -> Row:
        cells = {"Grade": name, "Limit, ppm": plain(own["limit_ppm"].max()) if own["limit_ppm"].nunique() == 1 else ""}
        cells |= {"Heats": f"{len(own):,}", "Missed": str(own["over_limit"].sum())}
        for chance in DIRECT_TAP_CHANCES:
            under = own["chance_at_turndown"] < chance
            cells[f"Under a {chance:.0%} chance"] = f"{under.sum():,} ({percent(under.mean())})"
            cells[f"Under {chance:.0%}, yet missed"] = str(missed := own["over_limit"][under].sum())
        return Row(cells, missed > 0)

    grades = sorted(heats.groupby("grade"), key=lambda pair: -len(pair[1]))
    rows = [row(clipped(str(grade), 24) or "Not recorded", own) for grade, own in grades]
    safe = heats["over_limit"][heats["chance_at_turndown"] < DIRECT_TAP_CHANCES[0]]
    title = say(
        "converter.turndown", heats=len(heats), under=len(safe), missed=safe.sum(), chance=DIRECT_TAP_CHANCES[0]
    )
    note = f"{say('converter.turndown_note')} {origins(heats['origin'], 'prediction')}"
    return Table(title, [row("All grades", heats), *rows] if len(rows) > 1 else rows, note, most_rows=16)


def _calibration(heats: pd.DataFrame) -> Table:
    bands, rows = calibration(heats["chance_at_turndown"], missed := heats["over_limit"]), []
    for band in bands:
        cells = {
            "Chance at turndown": f"{band.low:.0%} to {band.high:.0%}" if band.high < 1 else f"{band.low:.0%} or more",
            "Heats": f"{band.heats:,}",
            "Misses foretold": fixed(band.expected, 1),
            "Range that luck allows": f"{band.fewest} to {band.most}",
            "Misses found": str(band.misses),
            "Verdict": "Too many"
            if band.misses > band.most
            else "Too few"
            if band.misses < band.fewest
            else "As foretold",
        }
        rows.append(Row(cells, not band.fewest <= band.misses <= band.most))
    flagged = missed[heats["chance_at_turndown"] >= FLAG_CHANCE]
    note = say("converter.flags", chance=FLAG_CHANCE, flagged=len(flagged), caught=flagged.sum(), misses=missed.sum())
    return Table(say("converter.calibration", bands=bands), rows, note)
