"""Finds out what `hitparade status` reports. Nothing here starts Spark or changes anything."""
