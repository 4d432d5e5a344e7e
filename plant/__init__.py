"""The plant file, signal catalogue, units, shift calendar and reading of exports."""
