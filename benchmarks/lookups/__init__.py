"""`make bench-lookups`: ranks on a large board beside one plain sorted set, and counters."""
