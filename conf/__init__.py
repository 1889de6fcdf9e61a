"""Presets and the defaults for Spark, logging and the local servers."""
