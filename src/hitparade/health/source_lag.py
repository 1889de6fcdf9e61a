"""Measures how far the event log is behind a table or a folder. Commits and files stand for messages."""

from deltalake import DeltaTable

from hitparade.core.clock import Instant, now
from hitparade.core.delta_access import storage_options
from hitparade.core.folders import Folder
from hitparade.health.lag import Lag
from hitparade.lake.head import noted_head
from hitparade.lake.landed import list_source_folder, read_landed
from hitparade.lake.reading import ReadableLake


def source_lag(lake: ReadableLake) -> Lag:
    source = lake.deployment.source
    assert source
    times = _unread_commits(lake, source.table) if source.table else _unread_files(lake, source.place)
    return Lag(len(times), max(0, now() - min(times)) if times else 0)


def _unread_commits(lake: ReadableLake, place: Folder) -> list[Instant]:
    table = DeltaTable(str(place), storage_options=storage_options(place))
    head = noted_head(lake)
    # A table that was never read is taken whole, as of its last commit.
    wanted = (head.offsets if head else {}).get(f"delta:{table.metadata().id}") or table.version()
    unread = table.version() + 1 - wanted
    return [commit["timestamp"] * 1000 for commit in table.history(unread)] if unread > 0 else []


def _unread_files(lake: ReadableLake, folder: Folder) -> list[Instant]:
    known = read_landed(lake)
    files = list_source_folder(folder).items()
    return [file.modified for place, file in files if not (place in known and known[place].is_as(file))]
