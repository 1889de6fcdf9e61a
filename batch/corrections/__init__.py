"""Takes deliveries back: an unloaded file, a replaced one, or a span of Kafka that is read again."""
