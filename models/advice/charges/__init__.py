"""The least-cost safe charge for each heat. `adviser` is the entry, and docs/charges.md explains the method."""
