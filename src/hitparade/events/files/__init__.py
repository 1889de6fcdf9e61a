"""Reads files as people save them into rows of text. Spark gives the text its types."""
