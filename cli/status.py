"""`tuyere status`."""

import typer

lazy from cli.output import print_table
lazy from service import session
lazy from tasks.health import check_health


def status() -> None:
    """Show freshness, champions, last runs and undelivered email. Exits 1 when unhealthy."""
    site = session.site()
    health = check_health(site)
    service = session.running_service(site.settings)
    print(f"{site.plant.name}, {site.plant.local(site.now)} plant time")
    print(
        f"The service is running, with its UI at {service.api_url.removesuffix('/api')}\n"
        if service
        else "The service is not running.\n"
    )
    local, units = site.plant.local, []
    for unit in health.units:
        units.append([unit.name, unit.latest and local(unit.latest)])
        if model := unit.champion:
            units[-1] += [
                f"{model.id}{' (pinned)' * model.pinned}",
                local(model.trained_until),
                model.recipe["summary"],
            ]
    print_table("Units", ["unit", "latest data", "champion", "trained until", "recipe"], units)
    if runs := [(run.step, run.unit, local(run.finished_at), "failed" if run.error else "ok") for run in health.runs]:
        print_table("Last runs", ["step", "unit", "at", "outcome"], runs)
    if health.problems:
        print("\n  ".join(["Unhealthy:", *health.problems]))
        raise typer.Exit(1)
    print("Healthy, and no email is undelivered.")
