"""Starts and reaches the programs that hitparade runs on: Spark and Kafka."""
