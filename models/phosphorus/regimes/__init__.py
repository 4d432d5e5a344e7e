"""Groups of heats that are made alike, and how many a shop has."""
