"""Entry points: parse, read, call, write. Those that use Spark also run under spark-submit."""
