"""One module for each command: it reads the options, calls the engine, and prints the result."""
