"""Writes and reads all that is in Redis. docs/redis.md is the contract that this package keeps."""
