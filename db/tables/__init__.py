"""The tables of schema `tuyere_store` for SQLAlchemy Core, a module a topic.

The migrations create them, and a test holds the two together.
"""

from typing import Any

from sqlalchemy import Column, DateTime, MetaData, Table
from sqlalchemy.types import TypeEngine

metadata = MetaData()
Time = DateTime(timezone=True)


def declare(name: str, /, **columns: TypeEngine[Any] | type[TypeEngine[Any]]) -> Table:
    """A table with these columns. Keys, indexes and constraints stand in the migrations."""
    return Table(name, metadata, *(Column(column, kind) for column, kind in columns.items()))
