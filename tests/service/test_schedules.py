"""The deployments' schedules and forms, and what a run leaves behind. No server is needed."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest
from prefect.server.schemas.schedules import CronSchedule

from flows.forms import plant_choices
from flows.schedules import deployments, lanes
from flows.summary import Summary
from plant.loading import parse_plant
from plant.shifts import last_month, shifts_ending
from tasks.timetable import time_of_writing
from tasks.watchdog import report_stall
from tests.service.works import HOUR, TRAINED_AT, Works

PLANT = """name = "Works"
timezone = "{}"
shifts = {{ Day = "07:00", Night = "23:50" }}
[schedules]
shift_report_delay_min = 20
[furnaces.BF1]
"""


def fired(plant, name, start, end):
    [deployment] = [each for each in deployments(plant) if each.name == name]
    crons = [CronSchedule(**entry.schedule.model_dump()) for entry in deployment.schedules]
    moments = [moment for cron in crons for moment in asyncio.run(cron.get_dates(start=start, end=end))]
    return sorted(datetime.fromtimestamp(moment.timestamp(), UTC) for moment in moments)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata"])
@pytest.mark.parametrize("start", [datetime(2026, 3, 27, 12, tzinfo=UTC), datetime(2026, 10, 23, 12, tzinfo=UTC)])
def test_prefect_fires_when_each_job_is_due_also_as_the_clocks_change(zone, start):
    plant, end = parse_plant(PLANT.format(zone)), start + timedelta(days=10)

    def clock_times(name):
        return [plant.local(moment)[-5:] for moment in fired(plant, name, start, end)]

    assert fired(plant, "shift-report", start, end) == [
        time_of_writing(plant, "shift", shift) for shift in shifts_ending(plant, start, end)
    ]
    assert fired(plant, "monthly-report", start, end) == [time_of_writing(plant, "monthly", last_month(plant, end))]
    assert clock_times("shift-report") == ["00:10", "07:20"] * 10
    assert (clock_times("monthly-report"), clock_times("nightly")) == (["07:00"], ["01:30"] * 10)
    assert [time[-2:] for time in clock_times("score") + clock_times("catch-up")] == ["05"] * 240 + ["50"] * 240


def test_the_hourly_run_has_a_lane_to_itself_and_every_deployment_its_own_description():
    plant = parse_plant(PLANT.format("UTC"))
    assert [each.name for each in lanes(plant, {})["forecasts"].deployments] == ["score"]
    descriptions = [each.description for each in deployments(plant)]
    assert len(set(filter(None, descriptions))) == len(descriptions)


def test_the_forms_offer_the_plants_own_choices(works):
    site = works.site()
    forms = {
        each.name: each._parameter_openapi_schema.properties for each in deployments(site.plant, plant_choices(site))
    }
    assert forms["score"]["unit"]["enum"] == ["BF1", "BOF1"]
    assert forms["advise"]["unit"]["enum"] == ["BOF1"]
    assert forms["shift-report"]["shift"]["enum"] == ["Early", "Late", "Night"]
    assert forms["monthly-report"]["month"]["enum"] == ["2026-02"]
    assert "X7Ni9" in forms["what-if"]["grade"]["enum"]
    assert forms["trial"]["grades"]["items"]["enum"] == forms["what-if"]["grade"]["enum"]
    assert all(field["description"] and field["type"] for form in forms.values() for field in form.values())


def test_an_artifact_opens_with_its_answer_and_shows_no_raw_numbers_or_shell_advice(database_url, tmp_path):
    site = Works(tmp_path, database_url, {"TUYERE_PAGE_URL": "https://works.example/page/"}).site()
    table = pd.DataFrame({"plan": [1], "bias": [-2.372e-06], "mae": [float("nan")], "oxygen": [12345.6]})
    wide = table.assign(**{f"text {number}": "a | <b> " * 9 for number in range(2)})
    summary = Summary([], ["BF1 runs tight."], [tmp_path / "shift.pdf"], {"wide": wide}, [], ["Run `tuyere x`."])
    lines = summary.markdown(site).splitlines()
    assert lines[0] == "BF1 runs tight."
    assert lines[2] == "[Open shift.pdf](https://works.example/page/reports/shift.pdf)"
    assert [line for line in lines if line.startswith("| plan")] == [
        "| plan | bias | mae | oxygen | text 0 |",
        "| plan | text 1 |",
    ]
    assert any(line.startswith(r"| 1 | 0 |  | 12346 | a \| \<b\>") for line in lines)
    assert not any("tuyere x" in line for line in lines)


def test_a_night_that_hangs_is_reported_though_the_hourly_runs_go_on(database_url, tmp_path):
    works = Works(tmp_path, database_url)
    works.site()
    stalls = []
    for hours in (35, 37, 38):
        site = works.site(TRAINED_AT + hours * HOUR)
        works.rows("delete from tuyere_store.step_outcomes where step = 'score flow'")
        works.rows("insert into tuyere_store.step_outcomes values ('score flow', '', %s)", site.now)
        stalls.append(report_stall(site, TRAINED_AT))
    assert stalls == [False, True, False]
    assert works.rows("select subject from tuyere.report_deliveries") == [("nightly run needs attention",)]


def test_the_documented_systemd_unit_leaves_a_stopped_service_stopped():
    page = (Path(__file__).parents[2] / "docs" / "operating-the-service.md").read_text()
    assert re.findall(r"^Restart=(.*)", page, re.MULTILINE) == ["on-failure"]
