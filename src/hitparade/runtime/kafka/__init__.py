"""Connects Kafka's clients, and asks Kafka what the driver needs to know."""

from hitparade.runtime.kafka.client import LARGEST_MESSAGE, Broker, FirstMessage, Partition, offsets_json

__all__ = ["LARGEST_MESSAGE", "Broker", "FirstMessage", "Partition", "offsets_json"]
