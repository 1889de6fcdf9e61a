"""Erases a person from the lake and from Redis. `erase` has the steps."""
