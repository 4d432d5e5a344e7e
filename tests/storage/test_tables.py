import pkgutil
from importlib import import_module

from sqlalchemy import inspect

from db import tables


def test_the_declared_tables_are_those_that_the_migrations_make(engine):
    for module in pkgutil.iter_modules(tables.__path__):
        import_module(f"db.tables.{module.name}")
    migrated = inspect(engine)
    for name, table in tables.metadata.tables.items():
        columns = {column["name"]: column["type"].python_type for column in migrated.get_columns(name)}
        assert columns == {column.name: column.type.python_type for column in table.columns}, name
