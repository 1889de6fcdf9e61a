"""Retention, compaction and vacuum. They change no board, and run beside the stream."""
