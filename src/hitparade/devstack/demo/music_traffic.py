"""Generates a seeded catalog and plays for the `music` preset, with a new single that takes off."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from hitparade.core.clock import DAY, Instant
from hitparade.devstack.demo.chance import Integers, as_delivered, draw_times, draw_zipf, numbered, some_late
from hitparade.devstack.demo.traffic import COUNTRIES

SINGLE = "new_single"

_GENRES = pa.array(["pop", "rock", "hip-hop", "dance", "jazz", "folk", "latin"])
_TRACKS_PER_ARTIST = 10
_GUEST_EVERY = 4
_NEW_EVERY = 23
_SKIPPED = 0.2
_ON_REPEAT = 0.02  # This share of the plays is by a few fans, who go far over the daily limit.
_FANS = 20


@dataclass(frozen=True)
class MusicTraffic:
    seed: int
    tracks: int
    listeners: int
    per_second: float
    release: Instant
    single_per_second: float = 0

    def catalog(self) -> pa.Table:
        """Artists with a hit have many, so that the cap on each one's tracks matters. The single is last."""
        numbers = np.arange(self.tracks + 1)
        leads = numbers // _TRACKS_PER_ARTIST
        has_guest = numbers % _GUEST_EVERY == 1
        ages = np.where(numbers % _NEW_EVERY == 5, numbers % 14, 30 + numbers % 1000) * (
            numbers < self.tracks
        )
        artists, offsets = _one_or_two(leads, numbers * 7 % (leads[-1] + 1), has_guest)
        genres, _ = _one_or_two(leads, numbers, has_guest)
        columns = {
            "track_id": pa.concat_arrays([numbered("track", numbers[:-1]), pa.array([SINGLE])]),
            "lead": numbered("artist", leads),
            "artists": pa.ListArray.from_arrays(offsets, numbered("artist", artists)),
            "genres": pa.ListArray.from_arrays(offsets, _GENRES.take(genres % len(_GENRES))),
            "released": (self.release - ages * DAY) // 1000,
        }
        return pa.table(columns)

    def between(self, start: Instant, end: Instant) -> pa.Table:
        random = np.random.default_rng([self.seed, start, end])
        count = len(times := some_late(random, draw_times(random, self.per_second, start, end)))
        tracks = draw_zipf(random, self.tracks, count)
        listeners = random.integers(0, self.listeners, count)
        is_fan = random.random(count) < _ON_REPEAT
        tracks[is_fan] = listeners[is_fan] = listeners[is_fan] % _FANS
        early = draw_times(random, self.single_per_second, max(start, self.release), end)
        parts = [
            _plays(random, numbered("track", tracks), listeners, times),
            _plays(
                random, pa.repeat(SINGLE, len(early)), random.integers(0, self.listeners, len(early)), early
            ),
        ]
        return as_delivered(random, parts, start)


def _one_or_two(first: Integers, second: Integers, has_second: np.ndarray) -> tuple[Integers, Integers]:
    """Returns the values and the offsets of a list for each row."""
    values = np.column_stack([first, second])[np.column_stack([np.ones_like(has_second), has_second])]
    return values, np.concatenate([[0], np.cumsum(1 + has_second)])


def _plays(random: np.random.Generator, tracks: pa.Array, listeners: Integers, times: Integers) -> pa.Table:
    is_skipped = random.random(len(times)) < _SKIPPED
    columns = {
        "track_id": tracks,
        "user_id": numbered("listener", listeners),
        "country": pa.array(COUNTRIES).take(listeners % len(COUNTRIES)),
        "seconds": np.where(is_skipped, random.integers(1, 30, len(times)), 200),
        "ts": times // 1000,
    }
    return pa.table(columns)
