"""Keeps leaderboards, which are the boards in Redis that hold every item of a chart with `every_item`."""
