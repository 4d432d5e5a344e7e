"""The deployments and their schedules."""

from datetime import UTC, datetime, timedelta
from typing import Any, cast
from uuid import UUID

from prefect import Flow, get_client, serve
from prefect.automations import Automation
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags, FlowRunFilter
from prefect.client.schemas.objects import StateType
from prefect.deployments.runner import RunnerDeployment
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import EventTrigger, Posture
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from flows.modelling import retrain, score
from flows.nightly import catch_up, nightly
from flows.reporting import monthly_report, shift_report
from flows.studies import backtest, what_if
from plant.config import Plant

TAG = "tuyere"
RUNS_AT_ONCE = 4
SILENT_FOR = timedelta(minutes=3)
AT_START = "at-start"
CRASH_RULE = "Mark silent runs as crashed"


def deployments(plant: Plant) -> list[RunnerDeployment]:
    """A schedule is only a prompt: each run asks the database what is due, so one fired twice or never does no harm."""
    times = plant.schedules

    def hourly(minute: int) -> Schedule:
        # In UTC, because an hourly cron in local time skips the repeated autumn hour.
        offset_min = (datetime.now(plant.zone).utcoffset() or timedelta()) // timedelta(minutes=1)
        return Cron(f"{(minute - offset_min) % 60} * * * *", timezone="UTC", slug="hourly")

    def daily(slug: str, hour: int, minute: int, day: str = "*") -> Schedule:
        cron = f"{minute % 60} {(hour + minute // 60) % 24} {day} * *"
        return Cron(cron, timezone=plant.timezone, slug=slug, parameters={"only_if_due": True})

    after_shifts = [
        daily(f"shift-{number}", start.hour, start.minute + times.shift_report_delay_min)
        for number, start in enumerate(plant.shifts.values(), 1)
    ]
    return [
        _deploy(score, [hourly(times.score_minute)]),
        _deploy(shift_report, after_shifts),
        _deploy(nightly, [daily("nightly", times.nightly.hour, times.nightly.minute)]),
        _deploy(monthly_report, [daily("monthly", times.monthly_report.hour, times.monthly_report.minute, day="1")]),
        _deploy(catch_up, [hourly(times.score_minute + 45)]),
        _deploy(retrain, []),
        _deploy(retrain, [], name="search", parameters={"search": True}),
        _deploy(backtest, []),
        _deploy(what_if, []),
    ]


def _deploy(flow: Flow[..., Any], schedules: list[Schedule], **options: Any) -> RunnerDeployment:
    options = {"name": flow.name, "tags": [TAG], "paused": False, "schedules": schedules, **options}
    return cast(RunnerDeployment, flow.to_deployment(entrypoint_type=EntrypointType.MODULE_PATH, **options))


def serve_schedules(plant: Plant) -> None:
    served = deployments(plant)
    ids = {deployment.name: cast(UUID, deployment.apply()) for deployment in served}
    _crash_silent_runs()
    with get_client(sync_client=True) as client:
        # Runs that piled up during an outage give way to one catch-up.
        late = FlowRunFilter.model_validate(
            {"state": {"type": {"any_": ["SCHEDULED"]}}, "expected_start_time": {"before_": datetime.now(UTC)}}
        )
        ours = DeploymentFilter(tags=DeploymentFilterTags(all_=[TAG]))
        while piled := [
            run
            for run in client.read_flow_runs(flow_run_filter=late, deployment_filter=ours)
            if run.auto_scheduled or run.name == AT_START
        ]:
            for run in piled:
                client.delete_flow_run(run.id)
        for name in ("score", "catch-up"):
            client.create_flow_run_from_deployment(ids[name], name=AT_START)
    serve(*served, pause_on_shutdown=False, print_starting_message=False, limit=RUNS_AT_ONCE, query_seconds=3)


def _crash_silent_runs() -> None:
    """A run killed together with its runner would otherwise show as running for ever."""
    with get_client(sync_client=True) as client:
        if client.read_automations_by_name(CRASH_RULE):
            return
    trigger = EventTrigger(
        after={"prefect.flow-run.Running", "prefect.flow-run.heartbeat"},
        expect={f"prefect.flow-run.{event}" for event in ("heartbeat", "Completed", "Failed", "Cancelled", "Crashed")},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=SILENT_FOR,
    )
    crash = ChangeFlowRunState(state=StateType.CRASHED, message="The run stopped sending heartbeats.")
    Automation(name=CRASH_RULE, trigger=trigger, actions=[crash]).create()
