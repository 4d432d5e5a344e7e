"""Moved to models.common.folds."""

from models.common.folds import excluded as excluded
