"""Tells a topic and a webhook what has changed on the watched boards. It needs no Spark."""
