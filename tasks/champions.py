"""An engineer's own decisions about which model serves."""

from db import registry
from db.engine import lock_until_commit
from plant.errors import InputError
from tasks.site import Site


def pin(site: Site, model_id: int, reason: str) -> str:
    """Makes the model the champion until it is unpinned, and returns a sentence that says so."""
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"champion {registry.record(connection, model_id).unit}")
        model = registry.record(connection, model_id)
        if model.decision == "withdrawn":
            raise InputError(f"Model {model_id} cannot serve, because it was withdrawn. {model.decision_reason}")
        if not model.has_estimators:
            raise InputError(
                f"Model {model_id} keeps only its record, so it cannot serve. `tuyere models` shows which can."
            )
        registry.decide(connection, model.unit, model.id, "pinned", reason, site.now)
    return f"{model.unit}: model {model.id} serves until `tuyere models unpin {model.unit}`."


def unpin(site: Site, unit: str, reason: str) -> str:
    """Lets a retrain replace the champion again, and returns a sentence that says so."""
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"champion {site.plant.unit(unit).name}")
        champion = registry.champion(connection, unit)
        if champion is None or not champion.pinned:
            raise InputError(f"{unit} has no pinned model.")
        registry.decide(connection, unit, champion.id, "unpinned", reason, site.now)
    return f"{unit}: the next retrain may replace model {champion.id}."


def roll_back(site: Site, unit: str, reason: str) -> str:
    """Returns which earlier model serves now. It is pinned, or the next night's refit would undo the rollback."""
    with site.engine.begin() as connection:
        lock_until_commit(connection, f"champion {site.plant.unit(unit).name}")
        champion = registry.champion(connection, unit)
        earlier = champion and registry.predecessor(connection, champion)
        if champion is None or earlier is None:
            raise InputError(f"{unit} has no earlier champion that can still serve.")
        registry.decide(connection, unit, champion.id, "rolled back", reason, site.now)
        registry.decide(
            connection, unit, earlier.id, "pinned", f"Rollback from model {champion.id}: {reason}", site.now
        )
    return f"{unit}: model {earlier.id} serves in place of {champion.id}, until `tuyere models unpin {unit}`."
