"""Operating windows: the ranges of controls under which a unit did better, with the evidence for each."""
