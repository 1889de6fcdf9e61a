"""Defines event and table schemas, and the versions of what is stored."""
