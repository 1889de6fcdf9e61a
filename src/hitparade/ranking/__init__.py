"""The chart functions: clean, aggregate, combine, score, rank. They know no store."""
