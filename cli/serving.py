"""`serve` and `stop`."""

from typing import Annotated

import typer

lazy from cli.output import show_progress
lazy from plant.settings import read_settings
lazy from service.cluster import stop_cluster
lazy from service.session import stop_service
lazy from service.supervisor import supervise


def serve(
    ui_only: Annotated[
        bool, typer.Option("--ui-only", help="Run no schedules, as for a container that is only the Prefect server.")
    ] = False,
) -> None:
    """Run the database, the Prefect server and UI, the schedules and the plant page, until stopped."""
    show_progress()
    supervise(read_settings(), with_schedules=not ui_only)


def stop() -> None:
    """Stop the service and the private database, the demo's too."""
    settings, stopped = read_settings(), []
    for owner, home in (("the", settings.home), ("the demo's", settings.demo_home)):
        if stop_service(home):
            stopped.append(f"{owner} service")
        if stop_cluster(home):
            stopped.append(f"{owner} database")
    print(f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running.")
