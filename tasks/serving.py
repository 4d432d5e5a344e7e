"""Opens stored models: an earlier format is upgraded, and one that does not load is refitted."""

from sqlalchemy import Connection

from db import registry
from db.model_store import FORMAT_VERSION, load_model
from db.registry import ModelRecord
from models.common.contracts import Json, Model
from plant.errors import NotEnoughData, UnloadableModel
from tasks.site import Site, log
from tasks.units import AnyKind
lazy from tasks.training import refit_in_place


def open_model(connection: Connection, kind: AnyKind, record: ModelRecord) -> Model:
    """Returns the model in today's format, or raises `UnloadableModel`."""
    if record.format_version not in (1, FORMAT_VERSION):
        raise UnloadableModel(f"model {record.id} has format {record.format_version}, which this version cannot read")
    model = load_model(connection, record)
    model = kind.upgrade(model) if record.format_version == 1 else model
    kind.check(model)
    return model


def recipe_of(kind: AnyKind, record: ModelRecord) -> Json | None:
    """Returns the model's recipe in today's format, or None if this version cannot read its format."""
    if record.format_version == 1:
        return kind.upgrade_recipe(record.recipe)
    return record.recipe if record.format_version == FORMAT_VERSION else None


def serving_model(site: Site, kind: AnyKind) -> tuple[ModelRecord, Model]:
    """Returns the champion or, as of a past time, the model known then. One that no longer loads is refitted."""
    with site.engine.connect() as connection:
        record = registry.model_known_at(connection, kind.unit.name, site.as_of)
        if record is None:
            option = "" if site.is_present else f' --as-of "{site.plant.local(site.as_of)}"'
            raise NotEnoughData("there is no model yet. A retrain makes one.", f"Run `tuyere run retrain{option}`.")
        try:
            return record, open_model(connection, kind, record)
        except UnloadableModel as error:
            cause = error
    log.info("%s: refitting, because %s", kind.unit.name, cause)
    record = refit_in_place(site, kind, record, cause)
    with site.engine.connect() as connection:
        return record, open_model(connection, kind, record)
