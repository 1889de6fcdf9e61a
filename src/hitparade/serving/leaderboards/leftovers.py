"""Removes the keys of builds that failed or were killed. They can take as much memory as the leaderboards."""

from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.tables import Lake
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.leaderboards.layout import tokens_key
from hitparade.serving.leaderboards.store import LOCK, LeaderboardStore, run_label
from hitparade.serving.owner import read_owner


def remove_leftovers(lake: Lake, url: str) -> None:
    """It only deletes, so it works in a full Redis. The caller must not hold the lock of the leaderboards."""
    with connect(url) as client:
        if not client.exists(tokens_key(lake.deployment.name)):
            return
        if (owner := read_owner(client, Keys(lake.deployment.name))) and owner.id != lake.id:
            return  # This lake's locks say nothing of another lake's jobs.
        with lake.lock(LOCK):
            store = LeaderboardStore(client, lake.deployment.name)
            if (head := store.head()).next and _has_died(head.next_run, lake):
                store.withdraw()
            else:
                store.remove_unused()


def _has_died(run: str, lake: Lake) -> bool:
    """Says whether the batch run with this label ended without being recorded.

    A run holds the lock until it is recorded, and a recorded one has left its build for the stream.
    """
    if lake.is_locked("seam"):
        return False
    last = latest_full_run(read_runs(lake))
    return last is None or run != run_label(last.number, last.mark)
