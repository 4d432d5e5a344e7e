"""The iDePP paper's method: a candidate in every search, and its own protocol for comparison."""
