"""Has a module for each command, which reads the options, calls the engine, and prints the result."""
