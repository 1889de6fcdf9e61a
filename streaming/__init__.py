"""The speed layer: Kafka into the event log, and live boards from it."""
