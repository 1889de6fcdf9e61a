"""A whole app store on one machine, beside Flink and DuckDB. docs/performance.md has the method."""
