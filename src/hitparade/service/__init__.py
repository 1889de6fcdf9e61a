"""The HTTP service. It starts no Spark and no JVM."""
