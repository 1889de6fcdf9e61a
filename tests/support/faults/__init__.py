"""A running pipeline, and the faults that tests put it through."""
