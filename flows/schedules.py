"""The deployments: their forms, their schedules, and the lanes in which they run."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from flows import questions
from flows.forms import Choices, form_field
from flows.modelling import retrain, score
from flows.nightly import catch_up, nightly
from flows.reporting import monthly_report, shift_report
from flows.run import TAG
from flows.studies import backtest
from plant import clock
from plant.config import Plant
from tasks.timetable import Job, times_of_day

CATCH_UP_AFTER_MIN = 45
SEARCH = (
    "Choose each unit's regimes, features and parameters anew, then refit. The present recipe stays unless it is "
    "beaten. The nightly run does this weekly; start it yourself after a change in practice."
)


@dataclass(frozen=True)
class Lane:
    """Deployments that share some slots. Prefect's runner knows no priorities, so each lane has a runner of its own."""

    slots: int
    deployments: list[RunnerDeployment]


def lanes(plant: Plant, choices: Choices) -> dict[str, Lane]:
    """Returns the lanes by name.

    A schedule is only a prompt: each run asks the database what is due, so one fired twice or never does no harm.
    """

    def hourly(minute: int) -> list[Schedule]:
        # In UTC, because an hourly cron in local time skips the repeated autumn hour.
        offset_min = (clock.now().astimezone(plant.zone).utcoffset() or timedelta()) // timedelta(minutes=1)
        return [Cron(f"{(minute - offset_min) % 60} * * * *", timezone="UTC", slug="hourly")]

    def due(job: Job) -> list[Schedule]:
        return [
            Cron(
                f"{at.minute} {at.hour} {'1' if job == 'monthly' else '*'} * *",
                timezone=plant.timezone,
                slug=f"shift-{number}" if job == "shift" else job,
                parameters={"only_if_due": True},
            )
            for number, at in enumerate(times_of_day(plant, job), 1)
        ]

    def deploy(flow: Flow[..., Any], schedules: list[Schedule] | None = None, **options: Any) -> RunnerDeployment:
        options = {"name": flow.name, "tags": [TAG], "paused": False, "schedules": schedules or [], **options}
        deployment = cast(RunnerDeployment, flow.to_deployment(entrypoint_type=EntrypointType.MODULE_PATH, **options))
        # Prefect takes a form from the flow's signature alone, and has no public way to add choices to it.
        form = deployment._parameter_openapi_schema
        form.properties = {name: form_field(name, field, choices) for name, field in form.properties.items()}
        return deployment

    minute = plant.schedules.score_minute
    search = deploy(retrain, name="search", parameters={"search": True}, description=SEARCH)
    return {
        "forecasts": Lane(2, [deploy(score, hourly(minute))]),
        "reports": Lane(2, [deploy(shift_report, due("shift")), deploy(monthly_report, due("monthly"))]),
        "nights": Lane(2, [deploy(nightly, due("nightly")), deploy(catch_up, hourly(minute + CATCH_UP_AFTER_MIN))]),
        "studies": Lane(2, [deploy(retrain), search, deploy(backtest)]),
        "questions": Lane(2, [deploy(flow) for flow in questions.FLOWS]),
    }


def deployments(plant: Plant, choices: Choices | None = None) -> list[RunnerDeployment]:
    """Returns the deployments of all lanes."""
    return [deployment for lane in lanes(plant, choices or {}).values() for deployment in lane.deployments]
