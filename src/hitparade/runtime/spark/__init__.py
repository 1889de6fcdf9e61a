"""Starts Spark quietly, and explains its failures."""
