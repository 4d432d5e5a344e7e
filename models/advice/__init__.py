"""Windows, charges, trials and comparisons, on one estimator of effects."""
