"""`serve` and `stop`."""

from typing import Annotated

import typer

STOP_PATIENCE_S = 60


def serve(
    ui_only: Annotated[
        bool, typer.Option("--ui-only", help="Only the Prefect server, for a container of its own.")
    ] = False,
) -> None:
    """Run the database, the Prefect server and UI, and the schedules, until stopped."""
    from cli.output import show_progress
    from plant.settings import read_settings
    from service.supervisor import supervise

    show_progress()
    supervise(read_settings(), with_schedules=not ui_only)


def stop() -> None:
    """Stop the service and the private database, the demo's too."""
    import os
    import signal
    import time

    from plant.errors import ServiceError
    from plant.settings import read_settings
    from service.postgres import stop_cluster
    from service.session import running_service

    settings, stopped = read_settings(), []
    for owner, home in (("the", settings.home), ("the demo's", settings.demo_home)):
        place = settings.model_copy(update={"home": home})
        if service := running_service(place):
            os.kill(service[0], signal.SIGTERM)
            deadline = time.monotonic() + STOP_PATIENCE_S
            while running_service(place):
                if time.monotonic() > deadline:
                    raise ServiceError(f"The service, process {service[0]}, did not stop within {STOP_PATIENCE_S} s.")
                time.sleep(0.1)
            stopped.append(f"{owner} service")
        if stop_cluster(home):
            stopped.append(f"{owner} database")
    print(f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running.")
