"""End-point phosphorus of converter heats."""
