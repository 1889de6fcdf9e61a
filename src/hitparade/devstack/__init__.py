"""Runs Redis, Kafka and Airflow on one machine without Docker or root, and generates the demo's traffic."""
