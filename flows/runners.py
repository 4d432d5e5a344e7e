"""Serves the deployments, and keeps them in step with the plant file. The Prefect server may be shared with others."""

import asyncio
import signal
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.automations import Automation
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.deployments.runner import RunnerDeployment
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import EventTrigger, Posture
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner

from flows.forms import plant_choices
from flows.run import TAG, alert_crash
from flows.schedules import deployments, lanes
from plant.errors import PlantFileError
from tasks.site import Site, bare_site, log

AT_START = "at-start"
ASK_FOR_RUNS_EVERY_S = 3
READ_PLANT_FILE_EVERY_S = 5
LOOK_AROUND_EVERY_S = 60
# Six missed heartbeats.
SILENT_FOR = timedelta(minutes=3)
SILENCE = "The run stopped sending heartbeats."
CRASH_RULE = "Mark tuyere's silent runs as crashed"
# Version 0.1 gave this name to a rule that applied to every flow on the server.
OLD_CRASH_RULE = "Mark silent runs as crashed"


def serve_schedules() -> None:
    """Runs until SIGTERM."""
    site, runners, ids = bare_site(), [], {}
    served = lanes(site.plant, plant_choices(site))
    for name, lane in served.items():
        runners.append(
            Runner(f"{TAG} {name}", query_seconds=ASK_FOR_RUNS_EVERY_S, limit=lane.slots, pause_on_shutdown=False)
        )
        for deployment in lane.deployments:
            ids[deployment.name] = cast(UUID, runners[-1].add_deployment(_under_free_name(deployment)))
            _drop_other_schedules(ids[deployment.name], deployment)
    crash_silent_runs()
    with get_client(sync_client=True) as client:
        # Runs that piled up during an outage give way to one catch-up.
        late = {"expected_start_time": {"before_": datetime.now(UTC)}, "deployment_id": {"any_": list(ids.values())}}
        while piled := [run for run in _our_runs("SCHEDULED", **late) if run.auto_scheduled or run.name == AT_START]:
            for run in piled:
                client.delete_flow_run(run.id)
        for name in ("score", "catch-up"):
            client.create_flow_run_from_deployment(ids[name], name=AT_START)
    applied = [deployment for lane in served.values() for deployment in lane.deployments]
    threading.Thread(target=_keep_in_step, args=(site, applied), daemon=True).start()
    asyncio.run(_run_all(runners))


async def _run_all(runners: list[Runner]) -> None:
    def stop_all(*_: object) -> None:
        for runner in runners:
            runner.handle_sigterm()

    running = asyncio.gather(*(runner.start() for runner in runners))
    # Each runner takes SIGTERM for itself as it starts.
    await asyncio.sleep(0)
    signal.signal(signal.SIGTERM, stop_all)
    await running


def _under_free_name(deployment: RunnerDeployment) -> RunnerDeployment:
    """Another team may have a deployment called score, which this one would overwrite."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        if TAG not in client.read_deployment_by_name(deployment.full_name).tags:
            return deployment.model_copy(update={"name": f"{TAG}-{deployment.name}"})
    return deployment


def _drop_other_schedules(deployment_id: UUID, deployment: RunnerDeployment) -> None:
    """Prefect's update leaves a schedule that is no longer named, such as that of a shift which has gone."""
    wanted = {entry.slug for entry in deployment.schedules or []}
    with get_client(sync_client=True) as client:
        for entry in client.read_deployment_schedules(deployment_id) if wanted else []:
            if entry.slug not in wanted:
                client.delete_deployment_schedule(deployment_id, entry.id)


def _keep_in_step(site: Site, applied: list[RunnerDeployment]) -> None:
    """New schedules and choices apply without a restart, so that no run is ended for them."""
    looked_at = time.monotonic()
    while True:
        time.sleep(READ_PLANT_FILE_EVERY_S)
        try:
            if bare_site().plant == site.plant and time.monotonic() - looked_at < LOOK_AROUND_EVERY_S:
                continue
            site, looked_at = bare_site(), time.monotonic()
            wanted = deployments(site.plant, plant_choices(site))
            for old, new in zip(applied, wanted, strict=True):
                if (old.schedules, old._parameter_openapi_schema) != (new.schedules, new._parameter_openapi_schema):
                    _drop_other_schedules(cast(UUID, _under_free_name(new).apply()), new)
            applied = wanted
            alert_silent_runs(site)
        except PlantFileError:
            # The supervisor reports it.
            continue
        except Exception as cause:
            log.warning("The schedules could not be checked: %s", cause)


def crash_silent_runs(silent_for: timedelta = SILENT_FOR) -> None:
    """Sets up the rule without which a run that was killed with its runner would show as running for ever."""
    with get_client(sync_client=True) as client:
        for old in client.read_automations_by_name(OLD_CRASH_RULE):
            if [getattr(action, "message", None) for action in old.actions] == [SILENCE]:
                client.delete_automation(old.id)
        if client.read_automations_by_name(CRASH_RULE):
            return
    trigger = EventTrigger(
        after={"prefect.flow-run.Running", "prefect.flow-run.heartbeat"},
        expect={f"prefect.flow-run.{event}" for event in ("heartbeat", "Completed", "Failed", "Cancelled", "Crashed")},
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.id": f"prefect.tag.{TAG}", "prefect.resource.role": "tag"},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=silent_for,
    )
    crash = ChangeFlowRunState(state=StateType.CRASHED, message=SILENCE)
    Automation(name=CRASH_RULE, trigger=trigger, actions=[crash]).create()


def alert_silent_runs(site: Site) -> None:
    """Queues an email for the runs that the rule has marked as crashed, since no hook runs for those."""
    with get_client(sync_client=True) as client:
        for run in _our_runs("CRASHED", end_time={"after_": datetime.now(UTC) - timedelta(days=1)}):
            if run.state and run.state.message == SILENCE:
                alert_crash(site, client.read_flow(run.flow_id).name, run, run.state)


def _our_runs(state: str, **criteria: object) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate({"state": {"type": {"any_": [state]}}, "tags": {"all_": [TAG]}, **criteria})
    with get_client(sync_client=True) as client:
        return client.read_flow_runs(flow_run_filter=wanted)
