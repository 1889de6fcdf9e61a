"""Reads Protobuf messages, with schemas from a registry."""
