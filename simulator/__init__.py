"""A simulated steelworks for the demo, tests and benchmarks."""
