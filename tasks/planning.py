"""What-if: predictions for a furnace setting or for planned heats."""

from plant.config import Unit
from plant.errors import NotEnoughData
from tasks.answers import Answer
from tasks.plans import Plans
from tasks.serving import serving_model
from tasks.site import Site
from tasks.units import kind_of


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
