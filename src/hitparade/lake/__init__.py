"""Reads and writes the Delta tables of one deployment, which together are called its lake."""
