"""Reads Avro messages, with schemas from a registry or a file."""
