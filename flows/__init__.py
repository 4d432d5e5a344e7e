"""Prefect flows: the order of steps and their schedules."""
