"""Drafts a first deployment file from a sample of events."""
