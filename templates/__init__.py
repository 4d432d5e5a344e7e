"""Jinja2 templates and CSS of the reports."""
