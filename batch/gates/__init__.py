"""The quality gates run Great Expectations suites on a run's input and output."""
