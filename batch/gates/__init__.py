"""The quality gates: Great Expectations suites on a run's input and output."""
