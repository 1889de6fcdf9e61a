"""Applies retention, compacts and vacuums. These change no board, and run beside the stream."""
