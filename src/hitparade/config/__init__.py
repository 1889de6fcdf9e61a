"""The deployment file: its model, and reading it with errors that name the place."""
