"""Blast-furnace permeability: the same hour and the hours ahead."""
