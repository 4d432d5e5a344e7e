from sqlalchemy import JSON, inspect

from db import tables


def test_the_declared_tables_are_those_that_the_migrations_make(connection):
    migrated = inspect(connection)
    for name, table in tables.metadata.tables.items():
        holds_json = {column["name"]: isinstance(column["type"], JSON) for column in migrated.get_columns(name)}
        assert holds_json == {column.name: isinstance(column.type, JSON) for column in table.columns}, name
