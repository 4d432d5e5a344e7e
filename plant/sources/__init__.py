"""Turns exports and source tables into checked rows, and drafts a plant file from them."""
