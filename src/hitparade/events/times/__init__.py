"""Reads the times of events, from whichever source they come.

`spellings` rewrites each spelling as ISO 8601, and `reading` turns that or a number into an instant.
`columns` does the same for whole columns, and lets Arrow take the usual cases. None of them decides what a
text leaves open, such as whether 1/12 is in January: the deployment does, or `files.conventions`.
"""
