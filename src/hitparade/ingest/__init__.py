"""Turns staged files and Kafka messages into deliveries for the event log."""
