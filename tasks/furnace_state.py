"""A furnace as it is now: its index and band, the forecast, and the warnings that stand."""

from datetime import timedelta

from sqlalchemy import Connection

from db import forecasts
from db.hours import known_hours
from db.latest import latest_time
from models.permeability.hours import HOUR, INDEX, positions
from models.permeability.outlook import Outlook
from plant.config import Furnace
from reports.furnace.cells import forecast_cells
from tasks.answers import Answer
from tasks.feeds import feed_fault
from tasks.site import Site
from templates.sentences import say
from templates.wording import Clock

RECENT = timedelta(days=2)


def present_state(connection: Connection, site: Site, unit: Furnace) -> Answer:
    """Returns the state in words. The rows are the forecast's, a horizon each, beside the latest hour's figures."""
    clock, fault = Clock(site.plant.zone), feed_fault(connection, site.plant, unit, site.as_of)
    latest = latest_time(connection, unit, site.as_of) or site.as_of
    hours = known_hours(connection, unit, latest - RECENT, latest, site.as_of)
    stored = (
        read(connection, unit.name, latest - RECENT, site.as_of) for read in (forecasts.forecasts, forecasts.warnings)
    )
    outlook = Outlook.at(site.as_of, unit, hours, *stored)
    if hours.empty:
        return Answer(say("furnace.no_hour", unit=unit.name, fault=fault), outlook.rows)
    hour = hours.assign(position=positions(hours)).iloc[-1]
    facts = {"unit": unit.name, "clock": clock, "time": hours.index[-1], "hour": hour}
    verdict = say("furnace.state", **facts, ahead=outlook.headline, standing=outlook.standing, fault=fault)
    age_h = (site.as_of - latest) / HOUR
    rows = outlook.rows.assign(permeability=hour[INDEX], position=hour["position"], data_age_h=age_h)
    notes = [
        *(each.message for each in outlook.standing),
        say("furnace.data_age", latest=clock.date_time(latest), age_h=age_h),
    ]
    return Answer(verdict, rows, {"Forecast": forecast_cells(outlook.rows, clock)} if len(rows) else {}, notes)
