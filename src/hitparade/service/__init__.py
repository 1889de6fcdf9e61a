"""This is the HTTP service. It starts no Spark and no JVM."""
