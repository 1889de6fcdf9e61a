"""The parsers of the command line. They import no command, so that `--help` starts no Spark."""
