"""Writes a batch run's leaderboards: anew, cut to follow the scores as they are now, or only what changed."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import EveryItem
from hitparade.config.model import Deployment
from hitparade.core.errors import UnavailableError
from hitparade.ranking.entries import LEADERBOARD, read_leaderboard
from hitparade.ranking.pinning import Pins
from hitparade.schemas.entries import as_member, is_listed
from hitparade.serving.connection import connect
from hitparade.serving.leaderboards.frames import ENTRY, write_entries
from hitparade.serving.leaderboards.layout import LeaderboardKeys, StoredPeriod, leaderboard_name
from hitparade.serving.leaderboards.store import LeaderboardStore

MOST_PARTS = 32  # Finding a rank takes a count from each part.

_SAMPLES_PER_PART = 200
_LOST = "Redis lost keys while they were written. Is it evicting them?"


def build_stored_periods(
    entries: DataFrame, periods: Sequence[StoredPeriod], deployment: Deployment, url: str
) -> None:
    with Pins() as pins, connect(url) as client:
        entries = pins.add(entries.where(F.col(ENTRY).isNotNull()))
        store = LeaderboardStore(client, deployment.name)
        tokens = {stored.period: stored.token for stored in periods}
        leaderboards = {}
        splits = {}
        for column, size in entries.groupBy(LEADERBOARD).count().collect():
            key = bytes(column)
            if found := read_leaderboard(key, list(tokens), deployment):
                period, segment = found
                name = leaderboard_name(segment.values)
                leaderboards[key] = LeaderboardKeys(deployment.name, tokens[period], name)
                options = deployment.charts[segment.chart].every_item
                if options and (parts := parts_for(size, options)) > 1:
                    splits[key] = size, parts
        for key, cuts in _cuts(entries, splits).items():
            leaderboards[key] = leaderboards[key]._replace(cuts=cuts)
        store.open_stored_periods(tokens.values())
        store.create(leaderboards.values())
        write_entries(entries, leaderboards, url, is_new=True)
        if store.whole_leaderboards(tokens.values()) is None:
            raise UnavailableError(_LOST)


def update_stored_periods(
    entries: DataFrame,
    keys: Sequence[bytes],
    periods: Sequence[StoredPeriod],
    deployment: Deployment,
    url: str,
) -> None:
    """Writes entries to periods that readers use. `keys` has those of all their leaderboards."""
    tokens = {stored.period: stored.token for stored in periods}
    with connect(url) as client:
        store = LeaderboardStore(client, deployment.name)
        if (known := store.whole_leaderboards(tokens.values())) is None:
            raise UnavailableError(_LOST)
        leaderboards = {}
        for key in keys:
            if found := read_leaderboard(key, list(tokens), deployment):
                name = tokens[found[0]], leaderboard_name(found[1].values)
                leaderboards[key] = known.get(name) or LeaderboardKeys(deployment.name, *name)
        store.create([each for each in leaderboards.values() if (each.token, each.name) not in known])
    write_entries(entries, leaderboards, url, is_new=False)


def is_lopsided(sizes: Sequence[int], options: EveryItem) -> bool:
    """Says whether a part of a leaderboard has over twice the entries that new cuts would give it."""
    return max(sizes) > 2 * max(options.per_key, sum(sizes) / MOST_PARTS)


def parts_for(size: int, options: EveryItem) -> int:
    """Returns into how many parts a leaderboard with that many entries is split."""
    return max(1, min(-(-size // options.per_key), MOST_PARTS))


def cuts_of(members: list[str], parts: int) -> tuple[str, ...]:
    """Splits a sample of members evenly. A cut is a member, so even a tie is spread over keys."""
    listed = sorted(filter(is_listed, members)) or [""]
    return tuple(listed[len(listed) * part // parts] for part in range(1, parts))


def _cuts(entries: DataFrame, splits: Mapping[bytes, tuple[int, int]]) -> dict[bytes, tuple[str, ...]]:
    """Samples the members of each leaderboard to find its cuts. `splits` has its size and number of parts."""
    if not splits:
        return {}
    strides = {key: max(size // parts // _SAMPLES_PER_PART, 1) for key, (size, parts) in splits.items()}
    stride = F.create_map(*(F.lit(x) for pair in strides.items() for x in pair))[F.col(LEADERBOARD)]
    samples: dict[bytes, list[str]] = {key: [] for key in splits}
    for key, item, entry in entries.where(F.pmod(F.xxhash64("item_id"), stride) == 0).collect():
        samples[bytes(key)].append(as_member(entry, item))
    return {key: cuts_of(sample, splits[key][1]) for key, sample in samples.items()}
