"""Generates and shows the traffic that `hitparade demo` plays."""
