"""Publishes and reads the final boards of days, weeks, months and seasons."""
