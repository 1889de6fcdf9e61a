"""The Delta tables of one deployment."""
