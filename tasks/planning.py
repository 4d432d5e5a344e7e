"""What-if: predictions for a furnace setting or for planned heats."""

from typing import Any

from plant.config import Unit
from plant.errors import NotEnoughData
from tasks.answers import Answer
from tasks.plans import Plans, parse_plans
from tasks.serving import serving_model
from tasks.site import Site
from tasks.units import kind_of

CAVEAT = ""


def read_plan(unit: Any, pairs: list[str], file: Any, options: Any) -> Plans:
    """Goes once the flow uses `parse_plans`."""
    return parse_plans(unit, ";".join(pairs), file, options)


def what_if(site: Site, unit: Unit, plans: Plans) -> Answer:
    """Returns the predictions of the model that serves at the site's time."""
    kind = kind_of(unit)
    try:
        record, model = serving_model(site, kind)
        with site.engine.connect() as connection:
            desk = kind.desk(connection, site, record, model)
        return desk.what_if(plans, site.as_of)
    except NotEnoughData as cause:
        raise NotEnoughData(f"{unit.name}: {cause}") from None
