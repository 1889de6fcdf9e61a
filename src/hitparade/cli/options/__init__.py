"""Defines the command line. It imports no command, so that `--help` starts no Spark."""
