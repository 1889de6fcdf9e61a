"""The local stack: fetching Java, Redis and Kafka, and running them without Docker or root."""
