"""Leaderboards: the boards in Redis that hold every item, for the charts that have `every_item`."""
