"""The whole pipeline on generated traffic."""
