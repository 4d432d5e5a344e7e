"""A furnace's pages of both reports."""
