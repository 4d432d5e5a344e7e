"""The private Postgres, the Prefect server, the supervisor and backups."""
