"""Reads files, as people save them, into rows of text. The cleaner gives the text its types."""
