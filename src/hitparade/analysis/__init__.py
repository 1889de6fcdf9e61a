"""Answers analysts' questions. Nothing here writes to the lake or to Redis."""
