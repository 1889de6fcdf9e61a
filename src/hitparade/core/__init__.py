"""Holds what every other package may use: the clock, errors, the console, and where state lives."""
