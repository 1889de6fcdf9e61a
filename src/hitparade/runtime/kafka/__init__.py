"""Kafka: how its clients connect, and what the driver asks of it."""

from hitparade.runtime.kafka.client import LARGEST_MESSAGE, Broker, FirstMessage, Partition, offsets_json

__all__ = ["LARGEST_MESSAGE", "Broker", "FirstMessage", "Partition", "offsets_json"]
