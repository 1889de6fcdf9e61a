"""The `hitparade` command."""
