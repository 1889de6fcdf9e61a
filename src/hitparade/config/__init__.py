"""Holds the models of the deployment file, and reads it with errors that name the line."""
