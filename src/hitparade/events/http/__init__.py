"""Reads the events in the body of an HTTP request."""
