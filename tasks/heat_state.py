"""How a converter stands now: its latest heats, with their chances and lab results."""

from datetime import timedelta

import pandas as pd
from sqlalchemy import Connection

from db.latest import latest_time
from models.common.contracts import INSTANT
from plant.config import Converter
from reports.converter.heat_list import lab_result, outcome
from reports.converter.log import read_heat_log
from reports.document import Concern, Item, Tile
from tasks.answers import Answer
from tasks.site import Site
from templates.sentences import say
from templates.wording import BLANK, chance, fixed, plain
lazy from reports.converter.charts import handover_heats

DAY = timedelta(hours=24)
SHOWN_HEATS = 10
COLUMNS = ["number", "tapped_at", "grade", "actual_ppm", "limit_ppm", "predicted_ppm", "lower_ppm", "upper_ppm"]


def converter_state(connection: Connection, site: Site, unit: Converter) -> Answer:
    """Returns the 24 hours up to the latest heat. It needs no model."""
    latest = latest_time(connection, unit, site.as_of)
    if latest is None:
        return Answer(say("converter.no_heats", unit=unit.name), pd.DataFrame())
    log = read_heat_log(connection, unit, latest - DAY, latest + INSTANT, site.as_of)
    heats = log.heats[::-1].head(SHOWN_HEATS)
    records = heats.to_dict("records")
    last, at_risk = records[0], log.pending.query("flagged")
    table = {
        "Heat": heats["number"],
        "Tapped": heats["tapped_at"].map(site.plant.local),
        "Grade": heats["grade"],
        "Predicted P, ppm": heats["predicted_ppm"].map(fixed),
        "Chance over": heats["chance_over_limit"].map(chance),
        "Lab P, ppm": list(map(lab_result, records)),
        "Limit, ppm": heats["limit_ppm"].map(plain),
        "Result": list(map(outcome, records)),
    }
    level = f"{fixed(last['predicted_ppm'])} ppm predicted" if last["pending"] else f"{lab_result(last)} ppm"
    worrying = last["over_limit"] or (last["pending"] and last["flagged"])
    tiles = [
        Tile(f"Heat {last['number']}", outcome(last), level, Concern.ACT if worrying else Concern.NONE),
        Tile(
            "Over the P limit",
            str(len(log.misses)) if len(log.judged) else BLANK,
            f"of {len(log.judged)} in 24 hours",
            Concern.ACT if len(log.misses) else Concern.NONE,
        ),
        Tile(
            "Awaiting the lab",
            str(len(log.pending)),
            f"{len(at_risk) or 'none'} at risk",
            Concern.WATCH if len(at_risk) else Concern.NONE,
        ),
    ]
    attention = [
        Item(concern, say(f"converter.{name}", heats=each["number"].tolist()[::-1]))
        for name, concern, each in (("at_risk", Concern.ACT, at_risk), ("over_limit", Concern.WATCH, log.misses))
        if len(each)
    ]
    verdict = say("converter.heat", heat=last, tapped=site.plant.local(latest), opening=f"{unit.name}'s latest heat")
    rows = heats[[*COLUMNS, "chance_over_limit", "over_limit"]].rename(columns={"number": "heat_id"})
    return Answer(
        verdict, rows, {"Latest heats": pd.DataFrame(table)}, [], tiles, attention, lambda: handover_heats(log)
    )
