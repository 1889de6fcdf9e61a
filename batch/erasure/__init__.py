"""Erasing a person from the lake."""
