"""Puts the entries of boards in order, and writes each board as the text that Redis holds.

Arrow sorts texts and decimals by comparing them, which would take most of a tick. So entries are sorted as
whole numbers, and each different score is spelled once.
"""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.events.arrays import bytes_of, offsets_of
from hitparade.ranking.totals import Numbers, as_texts

NO_GROUP = -1

_NEEDS_ESCAPES = r'["\\\x00-\x1f]'
_BOARDS_PER_BATCH = 100


class Rendered(NamedTuple):
    """Holds the text of some boards that list something, with the number of each one's segment."""

    segments: Numbers
    tops: pa.Array
    """Each is a board's entries as JSON: [[1,"item","12.5"],...]."""
    counts: pa.Array
    """On a velocity board, these are the entries' sums of the last 24 hours: ["40",...]."""


class Entries(NamedTuple):
    """Holds entries in order of segment and rank, each as an index into `items` and one into `scores`."""

    items: pa.Array
    item_of: Numbers
    scores: pa.Array
    score_of: Numbers


def render(
    entries: pa.Table,
    lengths: Numbers,
    lowest_first: Numbers | None = None,
    times: Numbers | None = None,
    caps: Numbers | None = None,
) -> Iterator[Rendered]:
    """Sorts entries, and yields their boards.

    `entries` has `item_id`, `score`, perhaps `count`, and `segment`, which is an index into `lengths`. If
    it has `group`, then `caps` says how many entries of one group each segment lists.
    """
    if not len(entries):
        return iter(())
    segments = entries["segment"].to_numpy()
    scores = entries["score"].combine_chunks()
    in_order = ranked(segments, as_texts(entries["item_id"]), scores, lowest_first, times)
    if caps is not None and "group" in entries.column_names:
        rows = in_order.item_of
        stays = within_caps(segments.take(rows), entries["group"].to_numpy().take(rows), caps)
        in_order = in_order._replace(item_of=rows[stays], score_of=in_order.score_of[stays])
        segments = segments.take(in_order.item_of)
    sums = entries["count"].combine_chunks() if "count" in entries.column_names else None
    return as_boards(in_order, np.bincount(segments, minlength=len(lengths)), lengths, sums)


def ranked(
    segments: Numbers,
    items: pa.Array,
    scores: pa.Array,
    lowest_first: Numbers | None = None,
    times: Numbers | None = None,
) -> Entries:
    """Sorts entries, of which there must be some, by segment and then from the best score down.

    Of equal scores, the lower of the `times` comes first, and then the lower id.
    """
    scores, score_ranks = _in_order(scores)
    merits = len(scores) - 1 - score_ranks
    if lowest_first is not None:
        merits = np.where(lowest_first, score_ranks, merits)
    by_time = [np.unique(times, return_inverse=True)[1]] if times is not None and times.any() else []
    order = _sorting([segments, merits, *by_time], items)
    return Entries(items, order, scores, score_ranks.take(order))


def within_caps(segments: Numbers, groups: Numbers, caps: Numbers) -> Numbers:
    """Says which entries, given from the best down, have fewer than their cap of their group above them."""
    keys = segments.astype(np.int64) << 32 | groups - NO_GROUP
    order = np.argsort(keys, kind="stable")
    keys = keys.take(order)
    above = np.empty(len(keys), np.int64)
    above[order] = np.arange(len(keys)) - np.searchsorted(keys, keys)
    return np.asarray((groups == NO_GROUP) | (above < caps.take(segments)))


def as_boards(
    entries: Entries, counts: Numbers, lengths: Numbers, sums: pa.Array | None = None
) -> Iterator[Rendered]:
    """Yields the boards' text. Each segment has `counts` of the entries, and lists up to `lengths`.

    No text is joined entry by entry. All the pieces that a board can be made of lie in one array: what comes
    before an item at each rank, what comes after it for each score, the items, and the closing bracket.
    Arrow's `take` copies pieces end to end, so its buffer is the boards' text, and only has to be cut.

    `sums` has the count of each of the items.
    """
    lengths = np.minimum(counts, lengths)
    starts = np.cumsum(counts) - counts
    numerals = pa.array(np.arange(lengths.max(initial=1)) + 1).cast(pa.string())
    ranks = pa.concat_arrays([pa.array(['[[1,"']), _concat(",[", numerals[1:], ',"')])
    scores = _concat('","', _digits(entries.scores), '"]')
    pieces = pa.concat_arrays([ranks, scores, _escaped(entries.items), pa.array(["]"])])
    filled = np.flatnonzero(lengths)
    for first in range(0, len(filled), _BOARDS_PER_BATCH):
        numbers = filled[first : first + _BOARDS_PER_BATCH]
        offsets = np.concatenate([[0], np.cumsum(lengths[numbers])])
        above = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths[numbers])
        listed = np.repeat(starts[numbers], lengths[numbers]) + above
        item_of = entries.item_of.take(listed)
        score_of = entries.score_of.take(listed)
        # Taken in turn, the pieces lie in memory as the boards' text.
        turns = np.column_stack([above, item_of + (len(ranks) + len(scores)), score_of + len(ranks)])
        _, ends, content = pieces.take(np.insert(turns.ravel(), 3 * offsets[1:], len(pieces) - 1)).buffers()
        edges = np.frombuffer(ends, np.int32).take(3 * offsets + np.arange(len(offsets)))
        tops = pa.StringArray.from_buffers(len(numbers), pa.py_buffer(edges), content)
        days = pa.nulls(len(numbers), pa.string())
        if sums is not None:
            days = _arrays(offsets, _concat('"', _digits(sums.take(item_of)), '"'))
        yield Rendered(numbers, tops, days)


def _in_order(column: pa.Array) -> tuple[pa.Array, Numbers]:
    """Returns the different values from the lowest up, and each row's index into them."""
    encoded = pc.dictionary_encode(column)
    different = encoded.dictionary
    order = pc.sort_indices(different).to_numpy()
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order))
    return different.take(order), ranks.take(encoded.indices.to_numpy())


def _sorting(keys: Sequence[Numbers], texts: pa.Array) -> Numbers:
    """Returns the order by these keys, none of which is negative, and then by the texts' bytes."""
    order = np.arange(len(texts))
    tied = np.arange(len(texts))
    groups = np.zeros(len(texts), np.int64)
    numbers = [keys[0].astype(np.int64) * (int(keys[1].max()) + 1) + keys[1], *keys[2:]]
    content = np.append(bytes_of(texts), np.zeros(8, np.uint8))
    offsets = offsets_of(texts)
    depth = 0
    longest = int(np.diff(offsets).max())
    # Each round sorts only the rows that are still tied, by their group and then by as much more as fits.
    while len(tied) and (numbers or depth < longest):
        rows = order.take(tied)
        room = 63 - int(groups[-1]).bit_length()
        if numbers:
            more = numbers.pop(0).take(rows)
        else:
            more = _bytes_at(content, offsets, rows, depth, (room - 3) // 8)
            depth += (room - 3) // 8
        packed = groups << room | more
        within = np.argsort(packed)
        order[tied] = rows.take(within)
        packed = packed.take(within)
        is_first = np.concatenate([[True], packed[1:] != packed[:-1], [True]])
        is_tied = ~(is_first[:-1] & is_first[1:])
        tied = tied[is_tied]
        groups = np.cumsum(is_first[:-1][is_tied]) - 1
    return order


def _bytes_at(content: Numbers, offsets: Numbers, rows: Numbers, depth: int, count: int) -> Numbers:
    """Packs `count` bytes of each text into a number, whose last three bits say how many the text has."""
    ends = offsets.take(rows + 1)
    starts = np.minimum(offsets.take(rows) + depth, ends)
    present = np.minimum(ends - starts, count).astype(np.uint64)
    words = np.ndarray(len(content) - 7, np.uint64, content, strides=1)[starts].view(">u8").astype(np.uint64)
    return np.asarray((words >> (64 - 8 * present) << (8 * (count - present) + 3) | present).view(np.int64))


def _escaped(items: pa.Array) -> pa.Array:
    content = bytes_of(items)
    if not ((content < 32) | (content == ord('"')) | (content == ord("\\"))).any():
        return items
    is_odd = pc.match_substring_regex(items, _NEEDS_ESCAPES)
    escaped = [json.dumps(item, ensure_ascii=False)[1:-1] for item in items.filter(is_odd).to_pylist()]
    return pc.replace_with_mask(items, is_odd, pa.array(escaped))


def _digits(exact: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(exact.cast(pa.string()), "0"), ".")


def _arrays(offsets: Numbers, members: pa.Array) -> pa.Array:
    return _concat("[", pc.binary_join(pa.ListArray.from_arrays(offsets, members), ","), "]")


def _concat(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
