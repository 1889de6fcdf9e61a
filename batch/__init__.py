"""The batch layer computes exact boards, keeps their snapshots, and sets the batch boundary.

The batch boundary is the time and the log position that the last run has covered. The stream counts from
there. Start reading at `hourly`: the nightly run is the same with an `audit`, followed by `upkeep`.
"""
