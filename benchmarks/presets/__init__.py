"""`make bench-presets`: a sketch, the live rate with limits, and many scopes, each beside a peer."""
