"""The rows that the year left in the database, against what the simulator and version 0.1 put in."""

import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.year.calendar import START
from benchmarks.year.works import BAND_LOW, L485M_LIMIT_PPM, LEAST_COAL_T_H, MOST_ARGON_NM3, Works
from db.frames import driver, read_frame
from models.permeability.averaging import LONGEST_HOLD_H
from tasks.site import Site

FIXTURE = Path(__file__).parents[2] / "tests" / "upgrade" / "format-1"
PRESENT_STATE = {"furnace_hours", "operating_windows"}
"""Views that are worked out anew from the others."""
CHANGING_COLUMNS = {"is_champion", "can_serve", "recipe", "actual", "actual_ppm", "limit_ppm", "chance_over_limit"}
PULL_WAITS = timedelta(hours=2)
"""An hour's readings are pulled once it is whole."""
FULL_WIND_NM3_MIN = 4000

ADVICE = """select c.status, count(*) as heats from tuyere.heats h
            left join heat_charges c on (c.unit, c.heat_id, c.origin) = (h.converter, h.heat_key, h.origin)
            where h.tapped_at > :start group by 1 order by 2 desc"""
TRIAL = "select name, outcome, effect, effect_low, effect_high, rows, verdict from tuyere.trials"
DECISIONS = """select d.unit, action, count(*), count(*) filter (where search_model_id is null) as searches
               from decisions d join models m on m.id = model_id where decided_at >= :start
               group by 1, 2 order by 1, 2"""
_RUNNING = "furnace_hours h where state = 'running' and hour > :start"
_SIGNALS = """select hour as time, key as tag, value = 'null' as is_blank
              from tuyere.furnace_hours, jsonb_each(signals) where state = 'running' and hour > :start order by hour"""
_HEATS = "tuyere.heats h where tapped_at > :start"
WANTING = {
    "running hours with no index": (_RUNNING, "permeability is null"),
    "running hours with no forecast": (
        _RUNNING,
        "not exists (select from permeability_predictions p where (p.unit, issued_at, horizon_h) = (h.unit, hour, 1))",
    ),
    "heats with no prediction": (_HEATS, "predicted_ppm is null"),
    "heats not looked at for advice": (_HEATS, "heat_key not in (select heat_id from heat_charges)"),
    "heats with no advised charge": (_HEATS, "heat_key not in (select heat_key from tuyere.charge_advice)"),
}
"""By name, the rows that are looked at and what is wrong with one."""
DISOBEYING = {
    "hours with another band": ("furnace_hours", f"band_low is distinct from {BAND_LOW}"),
    "L485M heats with another limit": ("tuyere.heats where grade = 'L485M'", f"limit_ppm <> {L485M_LIMIT_PPM}"),
    "argon advised over its limit": (
        "tuyere.charge_advice where signal = 'ar_total_nm3'",
        f"advised > {MOST_ARGON_NM3}",
    ),
    "coal windows under their limit": (
        "tuyere.operating_window_history where signal = 'coal_injection_t_h' and derived_at >= :edited_at",
        f"low < {LEAST_COAL_T_H}",
    ),
}


def select(site: Site, query: str, **parameters: Any) -> pd.DataFrame:
    """Returns a query's rows. It may name the run's `:start`."""
    with site.engine.connect() as connection:
        return read_frame(connection, query, start=START, **parameters)


def against_truth(site: Site, works: Works) -> pd.DataFrame:
    """Returns, for each kind of row, how many the plant made and how many are lost, doubled, altered or made up."""
    until = works.delivered_until - PULL_WAITS
    heats = works.heats[works.heats["tapped_at"] <= works.delivered_until]
    analysed = heats[heats["lab_at"] <= works.delivered_until].assign(value=1e4 * heats["p_pct"])
    new_heats = heats[heats["tapped_at"] > START].drop(columns=["grade", "lab_at"])
    new_heats["p_pct"] = analysed["p_pct"]
    readings = works.log[works.log["time"] <= until]
    hours = pd.DataFrame({"hour": pd.date_range(START.replace(minute=0), until, freq="h")[1:]})
    sources = {
        "heats": (heats[["heat_id", "tapped_at", "grade"]], "select heat_id, tapped_at, grade from tuyere.heats"),
        "lab results": (
            analysed[["heat_id", "tapped_at", "value"]],
            "select heat_id, tapped_at, actual_ppm as value from tuyere.heats where actual_ppm is not null",
        ),
        # Any later version of a value counts as a double, since the plant corrects none.
        "values of new heats": (
            new_heats.melt(["heat_id", "tapped_at"], var_name="signal").dropna(),
            "select heat_id, tapped_at, signal, value from tuyere.heat_values where coalesce(tapped_at > :start, true)",
        ),
        "historian's values": (
            readings,
            """select time, signal as tag, value from tuyere.furnace_readings
               where time > date_trunc('hour', cast(:start as timestamptz)) and time <= :until""",
        ),
        "hours": (hours, "select hour from tuyere.furnace_hours where hour > :start and hour <= :until"),
    }
    return pd.DataFrame(
        [
            {"rows": name, **_compare(truth, select(site, query, until=until))}
            for name, (truth, query) in sources.items()
        ]
    )


def _compare(truth: pd.DataFrame, stored: pd.DataFrame) -> dict[str, int]:
    key = [name for name in truth if name != "value"]
    both = truth.merge(stored.drop_duplicates(key), "outer", on=key, indicator="found")
    matched = both[both["found"] == "both"].reindex(columns=["value_x", "value_y"], fill_value=0)
    return {
        "made": len(truth),
        "lost": (both["found"] == "left_only").sum(),
        "doubled": stored.duplicated(key).sum(),
        "altered": (~np.isclose(matched["value_x"], matched["value_y"], rtol=1e-9)).sum(),
        "made up": (both["found"] == "right_only").sum(),
    }


def of_the_fixture(site: Site) -> pd.DataFrame:
    """Returns, for each view, how many of the rows that version 0.1 showed are no longer there as they were."""
    counts = []
    with zipfile.ZipFile(FIXTURE / "rows.zip") as recorded, site.engine.connect() as connection:
        session = driver(connection)
        for path in zipfile.Path(recorded, "views/").iterdir():
            if path.stem in PRESENT_STATE:
                continue
            content = path.read_bytes()
            columns = content.partition(b"\n")[0].decode()
            lasting = ", ".join(name for name in columns.split(",") if name not in CHANGING_COLUMNS)
            session.execute(f"create temp table recorded as select {columns} from tuyere.{path.stem} limit 0")
            with session.cursor().copy("copy recorded from stdin (format csv, header)") as copy:
                copy.write(content)
            lost = f"select {lasting} from recorded except all select {lasting} from tuyere.{path.stem}"
            [found] = session.execute(f"select (select count(*) from recorded), count(*) from ({lost}) t")
            counts.append((path.stem, *found))
            session.execute("drop table recorded")
    return pd.DataFrame(counts, columns=["view", "rows", "lost or altered"])


def wanting(site: Site, works: Works) -> pd.DataFrame:
    """Returns, for each thing that a row can lack, how many rows lack it and how many were looked at."""
    edited_at = works.calendar.time_of("edit")
    states = select(site, "select hour, state from furnace_hours where hour > :start").set_index("hour")["state"]
    wind = works.scans["blast_flow_nm3_min"].resample("h", closed="right", label="right").min().rolling(2).min()
    unlinked = np.array([works.calendar.is_down("link", hour - timedelta(hours=1)) for hour in states.index])
    working = states[(wind.reindex(states.index) > FULL_WIND_NM3_MIN) & ~unlinked]
    logged = works.log.assign(logged_at=works.log["time"])
    signals = pd.merge_asof(select(site, _SIGNALS), logged, on="time", by="tag")
    is_held = signals["time"] - signals["logged_at"] <= timedelta(hours=LONGEST_HOLD_H)
    faults = {
        "hours on full wind taken for stopped or unheard": ~working.isin(["running", "restart"]),
        "hours of the dead link not known as frozen": states[unlinked] != "frozen",
        "hourly signals blank, though logged within 21 days": signals["is_blank"][is_held],
    }
    counts = [(name, faulty.sum(), len(faulty)) for name, faulty in faults.items()]
    for name, (source, fault) in (WANTING | (DISOBEYING if site.now >= edited_at else {})).items():
        query = f"select count(*) filter (where {fault}) as faulty, count(*) from {source}"
        counts.append((name, *select(site, query, edited_at=edited_at).iloc[0]))
    return pd.DataFrame(counts, columns=["rows", "count", "of"])


def sizes_mb(site: Site) -> dict[str, object]:
    """Returns the date, and the size of tuyere's own tables and of the PDFs."""
    query = """select sum(pg_total_relation_size(relid))::float / 1e6 as mb from pg_stat_user_tables
               where schemaname = 'tuyere_store'"""
    pdfs_mb = sum(path.stat().st_size for path in site.settings.reports_folder.glob("*.pdf")) / 1e6
    return {"date": f"{site.now:%F}", "tables": select(site, query)["mb"].item(), "PDFs": pdfs_mb}
