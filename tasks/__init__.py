"""Prefect tasks: load, call a plain function, store."""
