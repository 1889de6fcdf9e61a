"""Fetches Java, Redis, Kafka and the connectors of Spark, once for each machine."""
