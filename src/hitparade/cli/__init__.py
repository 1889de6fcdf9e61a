"""Parses the `hitparade` command, and prints its results."""
