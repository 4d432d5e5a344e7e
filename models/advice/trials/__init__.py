"""Judges plant trials."""
