"""Stores and reads the advice on the charge. All of it is worked out from other rows, and can be made again."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import Any

import pandas as pd
from sqlalchemy import Connection, Select, delete, select

from db.frames import append_frame, read_frame
from db.tables import among, champions, charge_models, heat_charges
from db.views.observations import LATEST_HEAT
from plant.config import Converter
lazy from models.advice.charges.model import ChargeModel
lazy from models.advice.charges.pulpit import ChargeTable

_charge = heat_charges.columns


def forget_outdated(connection: Connection, unit: Converter) -> None:
    """Deletes what was advised under other prices or limits than the plant file's, so that it is never shown."""
    for table in (heat_charges, charge_models):
        connection.execute(delete(table).where(table.c.unit == unit.name, table.c.basis != _basis(unit)))


def review_advice(connection: Connection, unit: Converter, heat_keys: Iterable[str]) -> None:
    """Notes that the record, the settings or the predictions of these heats are new, for `unadvised` to look at."""
    append_frame(connection, "advice_reviews", pd.DataFrame({"heat_id": list(heat_keys)}), unit=unit.name)


def unadvised(connection: Connection, unit: Converter, until: datetime) -> pd.DataFrame:
    """Returns the predictions whose heat has no advice, or has been corrected since, by origin and in tap order.

    The heats under review that need nothing are struck off, so that the hourly run never reads the whole history.
    """
    query = f"""
        with wanting as (
            select p.heat_id, p.origin, p.model_id, h.version, h.tapped_at, h.known_at
            from phosphorus_predictions p
            join heats h on (h.unit, h.heat_id) = (p.unit, p.heat_id) and {LATEST_HEAT}
            left join heat_charges c on (c.unit, c.heat_id, c.origin) = (p.unit, p.heat_id, p.origin)
            where p.unit = :unit and p.heat_id = any(array(select heat_id from advice_reviews where unit = :unit))
              and (c.version, c.basis) is distinct from (h.version, :basis)),
        settled as (delete from advice_reviews r
                    where unit = :unit and not exists (select from wanting where heat_id = r.heat_id))
        select heat_id, origin, model_id, version, tapped_at from wanting
        where tapped_at <= :until and known_at <= :until order by origin, tapped_at"""
    return read_frame(connection, query, unit=unit.name, until=until, basis=_basis(unit))


def store_advice(connection: Connection, unit: Converter, origin: str, rows: pd.DataFrame) -> None:
    """Stores a row of `heat_charges` for each heat, in place of any that it had."""
    former = delete(heat_charges).filter_by(unit=unit.name, origin=origin)
    connection.execute(former.where(among(_charge.heat_id, rows["heat_id"])))
    append_frame(connection, heat_charges.name, rows, unit=unit.name, origin=origin, basis=_basis(unit))


def advised_heats(connection: Connection, unit: Converter, heat_keys: list[str]) -> pd.DataFrame:
    """Returns the rows of `heat_charges` for these heats, one a heat: the live one where there are two."""
    query = select(heat_charges).filter_by(unit=unit.name, basis=_basis(unit)).where(among(_charge.heat_id, heat_keys))
    return read_frame(connection, query.order_by(_charge.origin)).drop_duplicates("heat_id").astype({"heat_id": str})


def store_charge_model(
    connection: Connection, unit: Converter, model_id: int, model: ChargeModel, table: ChargeTable
) -> None:
    """Keeps what the advice learned beside this model. Only the champion's stays with it."""
    others = charge_models.c.model_id.not_in(select(champions.c.model_id).where(champions.c.model_id != model_id))
    connection.execute(delete(charge_models).where(charge_models.c.unit == unit.name, others))
    values = {"basis": _basis(unit), "state": model.dump(), "charge_table": table.dump()}
    connection.execute(charge_models.insert().values(model_id=model_id, unit=unit.name, **values))


def load_charge_model(connection: Connection, unit: Converter, model_id: int) -> ChargeModel | None:
    """Returns what the advice learned beside this model under today's prices and limits, if that is stored."""
    state = connection.scalar(_stored("state", unit, model_id))
    return None if state is None else ChargeModel.load(state)


def load_charge_table(connection: Connection, unit: Converter, model_id: int) -> ChargeTable | None:
    """Returns this model's table for the pulpit under today's prices and limits, if that is stored."""
    table = connection.scalar(_stored("charge_table", unit, model_id))
    return None if table is None else ChargeTable.load(table)


def _stored(column: str, unit: Converter, model_id: int) -> Select[Any]:
    return select(charge_models.c[column]).filter_by(model_id=model_id, basis=_basis(unit))


def _basis(unit: Converter) -> str:
    """A hash of the settings that decide the advice."""
    return sha256(unit.model_dump_json(include={"prices", "limits", "grades", "fluxes"}).encode()).hexdigest()[:16]
