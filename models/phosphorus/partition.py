"""Moved to models.phosphorus.scores."""

from models.phosphorus.regimes.partition import hit_tolerance_ppm as hit_tolerance_ppm
