"""A furnace as it is now: its index and band, the forecast, and the warnings that stand."""

from datetime import timedelta

from sqlalchemy import Connection

from models.permeability.hours import HOUR, INDEX
from plant.config import Furnace
from reports.document import Chart
from reports.furnace.cells import forecast_cells
from reports.furnace.log import TREND, read_furnace_log
from reports.furnace.moment import Moment
from tasks.answers import Answer
from tasks.feeds import feed_fault
from tasks.site import Site
from templates.sentences import say
from templates.wording import Clock
lazy from reports.furnace.charts import recent_trend


def present_state(connection: Connection, site: Site, unit: Furnace) -> Answer:
    """Returns the state in words. The rows are the forecast's, a horizon each, beside the latest hour's index."""
    clock, now = Clock(site.plant.zone), site.as_of
    log = read_furnace_log(connection, unit, now - timedelta(days=7), now, now)
    moment, fault = Moment(log, clock, "now"), feed_fault(connection, site.plant, unit, now)
    rows, notes = moment.outlook.rows, []
    if moment.hour is not None and log.latest_reading:
        age_h = (now - log.latest_reading) / HOUR
        rows = rows.assign(permeability=moment.hour[INDEX], position=moment.hour["position"], data_age_h=age_h)
        notes.append(say("furnace.data_age", latest=clock.date_time(log.latest_reading), age_h=age_h))

    def chart() -> Chart | None:
        return recent_trend(log.during(now - TREND, now), moment.outlook.rows, say("furnace.trend_title"))

    verdict = say("furnace.state", unit=unit.name, clock=clock, moment=moment, fault=fault)
    tables = {"Forecast": forecast_cells(rows, clock)} if len(rows) else {}
    return Answer(verdict, rows, tables, notes, moment.tiles(), moment.items(), chart)
