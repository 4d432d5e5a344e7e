"""Alembic's entry point. `db.engine` supplies the connection, inside its own transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="tuyere_store")
context.run_migrations()
