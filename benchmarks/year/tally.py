"""What the year left behind. Reports are counted in the folder and the inbox, not in the service's own records."""

from datetime import timedelta

import pandas as pd

from benchmarks.year.works import START, Inbox, is_down
from db.frames import read_frame
from models.common.contracts import Model
from models.common.metrics import score
from plant.shifts import last_month, shifts_ending
from tasks.history import load_history
from tasks.site import Site
from tasks.units import kind_of


def reports(site: Site, inbox: Inbox) -> pd.DataFrame:
    plant, schedules, rows = site.plant, site.plant.schedules, []
    for shift in shifts_ending(plant, START, site.now):
        name = f"shift-{shift.start.astimezone(plant.zone):%Y-%m-%d-%H%M}"
        due_at = shift.end + timedelta(minutes=schedules.shift_report_delay_min)
        rows.append(("shift", name, f"from {plant.local(shift.start)}:", due_at))
    month = last_month(plant, site.now)
    while month.end > START:
        name = f"monthly-{month.start.astimezone(plant.zone):%Y-%m}"
        rows.append(("monthly", name, f"{month.name}:", month.end + timedelta(hours=schedules.monthly_report.hour)))
        month = last_month(plant, month.start)
    counts = []
    for kind, name, title, due_at in rows:
        emails, in_outage = sum(title in subject for subject in inbox.subjects), is_down("service", due_at)
        counts.append(
            {
                "kind": kind,
                "due": 1,
                "due in an outage": in_outage,
                "not filed": not (site.settings.reports_folder / f"{name}.pdf").exists(),
                "emailed": emails > 0,
                "doubled": emails > 1,
                "not emailed, outside outages": not emails and not in_outage,
            }
        )
    return pd.DataFrame(counts).groupby("kind", as_index=False).sum()


def alerts(inbox: Inbox) -> pd.DataFrame:
    subjects = pd.Series([subject for subject in inbox.subjects if "needs attention" in subject], name="subject")
    return subjects.value_counts().reset_index()


def decisions(site: Site) -> pd.DataFrame:
    query = """select d.unit, action, count(*), count(*) filter (where search_model_id is null) as searches
               from decisions d join models m on m.id = model_id group by 1, 2 order by 1, 2"""
    with site.engine.connect() as connection:
        return read_frame(connection, query)


def accuracy(site: Site, first_models: dict[str, Model]) -> pd.DataFrame:
    """The stored predictions beside the first model's, on the same rows. Its lags and lab corrections still update."""
    rows = []
    for unit in site.units():
        kind = kind_of(unit)
        with site.engine.connect() as connection:
            history = load_history(connection, kind, START - kind.lookback, site.now)
            served = kind.scored(connection, START).dropna(subset=["actual", "baseline"])
        first = kind.predict(first_models[unit.name], history, START).rows
        if kind.headline_segment == "all":
            served, first = served.assign(segment="all"), first.assign(segment="all")
        frozen = first[["time", "segment"]].assign(frozen=first["predicted"])
        for segment, part in served.merge(frozen).groupby("segment"):
            scores = score(part["actual"], part["predicted"], interval=(part["lower"], part["upper"]))
            rivals = {"never retrained": part["frozen"], "naive": part["baseline"]}
            rows.append(
                {"unit": unit.name, "segment": segment, "rows": scores.rows, "served": scores.rmse}
                | {name: score(part["actual"], predicted).rmse for name, predicted in rivals.items()}
                | {"coverage": scores.coverage}
            )
    return pd.DataFrame(rows)


def sizes_mb(site: Site) -> dict[str, object]:
    query = """select schemaname, sum(pg_total_relation_size(relid))::float / 1e6 as mb from pg_stat_user_tables
               where starts_with(schemaname, 'tuyere') group by 1"""
    with site.engine.connect() as connection:
        schemas = read_frame(connection, query).set_index("schemaname")["mb"]
    pdfs_mb = sum(path.stat().st_size for path in site.settings.reports_folder.glob("*.pdf")) / 1e6
    return {"date": f"{site.now:%Y-%m-%d}", **schemas, "PDFs": pdfs_mb}
