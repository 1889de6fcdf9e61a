"""This is the one cleaner of events. It works on Arrow batches, and needs no Spark."""
