"""Holds the files to give spark-submit. Each runs the command of the same name."""
