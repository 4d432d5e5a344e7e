"""Puts a furnace setting or planned heats to the model that serves."""

from plant.config import Unit
from plant.errors import InputError, NotEnoughData
from tasks.answers import Answer
from tasks.plans import Plans
from tasks.serving import serving_model
from tasks.site import Site
from tasks.units import kind_of


def ask(question: str, site: Site, unit: Unit, plans: Plans) -> Answer:
    """Returns the answer to `what-if` or `advise`, from the model that serves at the site's time."""
    kind = kind_of(unit)
    if question not in kind.questions:
        raise InputError(f"{unit.name} is not a converter, and has no charge. A what-if tries a setting on it.")
    try:
        record, model = serving_model(site, kind)
        with site.engine.connect() as connection:
            desk = kind.desk(connection, site, record, model)
        return desk.questions[question](plans, site.as_of)
    except NotEnoughData as cause:
        raise NotEnoughData(f"{unit.name}: {cause}") from None
