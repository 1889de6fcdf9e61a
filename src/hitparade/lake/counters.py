"""Reads counters without Spark, as the last batch run's sums plus what the log has changed since."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from hitparade.core.clock import DAY, HOUR, Instant, format_instant
from hitparade.core.errors import CounterOverflowError, InputError, ParameterError
from hitparade.lake.arrivals import remembered_from
from hitparade.lake.moderation import Moderation, read_moderation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import find_boundary, read_runs
from hitparade.lake.seals import ORPHANS, read_seal, whole_since
from hitparade.lake.sql import sql_among, sql_instant, sql_name, sql_text, sql_time
from hitparade.lake.withdrawals import in_effect_sql
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import ALL_TIME_SUM

MOST_HOURS = 366 * 24

_TS = sql_instant("ts")
_YEAR_TWO = -62_104_060_800_000_000


class _Baseline(NamedTuple):
    """Names the stored sums that a count starts from: the last batch run's, or else the sealed ones."""

    table: str
    version: int
    mark: Mark
    duplicates: str
    """This SQL condition on `exclusions` selects the duplicates that those sums leave out."""
    voids: int = 0


class _Tally(NamedTuple):
    values: Counter[str]
    changes: Counter[Instant]
    """Holds the change in each hour. It is complete only from the time that was asked for."""


def counter_values(lake: ReadOnlyLake, ids: Collection[str], as_of: Instant) -> dict[str, int | None]:
    """Returns each counter's value, or None for one that is hidden."""
    values = _tally(lake, ids, as_of, None).values
    hidden = read_moderation(lake).hidden
    return {each: None if each in hidden else values[each] for each in ids}


def counter_hours(
    lake: ReadOnlyLake, item: str, first: Instant | None, last: Instant | None, as_of: Instant
) -> list[tuple[Instant, int, int]]:
    """Returns the start, closing value and change of each hour that holds a time from `first` to `last`."""
    last = min(as_of, as_of if last is None else last) // HOUR * HOUR
    whole_from = -(-(whole_since(lake) or _YEAR_TWO) // HOUR) * HOUR
    first = max(last - DAY + HOUR, whole_from) if first is None else first // HOUR * HOUR
    if first < whole_from:
        raise ParameterError(f"the log has no events before {format_instant(whole_from)}", "from")
    if not 0 <= last - first < MOST_HOURS * HOUR:
        raise ParameterError(f"from must be before to and now, by {MOST_HOURS:,} hours at most", "from")
    if item in read_moderation(lake).hidden:
        raise ParameterError(f"the counter '{item}' is hidden", "id")
    values, changes = _tally(lake, [item], as_of, first)
    value = values[item] - sum(n for hour, n in changes.items() if hour >= first)
    hours = []
    for hour in range(first, last + 1, HOUR):
        value += changes[hour]
        hours.append((hour, value, changes[hour]))
        if not -(2**63) <= value < 2**63:
            raise CounterOverflowError(
                f"the counter '{item}' had overflowed in the hour from {format_instant(hour)}: "
                f"{value} does not fit in 64 bits"
            )
    return hours


def _tally(lake: ReadOnlyLake, ids: Collection[str], as_of: Instant, since: Instant | None) -> _Tally:
    if not (counters := lake.deployment.counters):
        raise InputError(f"{lake.deployment.name} has no chart of counters")
    chart, _, amount = counters
    start = _start(lake)
    tally = _Tally(Counter(), Counter())
    lake.reopen("events")  # The runs were read first, so the log is not behind the batch boundary.
    wanted = sql_among("item_id", ids)
    if start:
        lake.reopen(start.table, start.version)
        stored = lake.columns(start.table).values()
        limbs = ", ".join(name if name in stored else f"0 AS {name}" for name in ALL_TIME_SUM)
        query = (
            f"SELECT item_id, {limbs} FROM {start.table} WHERE chart = {sql_text(chart.name)} AND {wanted}"
        )
        for row in lake.scan(start.table, query):
            millionths, units, billions = (row[name] or 0 for name in ALL_TIME_SUM)
            tally.values[row["item_id"]] += millionths // 10**6 + units + billions * 10**9
    logged = lake.columns("events")
    names = [name.lower() for name in lake.stored_names(amount.name)]
    if columns := [sql_name(logged[name]) for name in names if name in logged]:
        query = _corrections(lake, start, wanted, f"coalesce({', '.join(columns)})", as_of, since)
        for row in lake.scan("events", query, "exclusions", "withdrawals"):
            counts = int(row["counts"] or 0)
            counted = int(row["counted"] or 0)
            tally.values[row["item_id"]] += counts - counted
            tally.changes[row["hour"]] += counts
    return tally


def _start(lake: ReadOnlyLake) -> _Baseline | None:
    if boundary := find_boundary(read_runs(lake), lake.deployment.definition):
        assert boundary.standings_version is not None
        known = f"definition = '{boundary.definition}' AND chart IS NULL AND found_at <= {boundary.found_at}"
        return _Baseline(
            "standings", boundary.standings_version, boundary.mark, known, boundary.revision.voids
        )
    if seal := read_seal(lake):
        return _Baseline("sealed", seal.version, seal.mark, f"definition = '{ORPHANS}'")
    return None


def _corrections(
    lake: ReadOnlyLake,
    start: _Baseline | None,
    wanted: str,
    amount: str,
    as_of: Instant,
    since: Instant | None,
) -> str:
    """Returns a query for what `counts` and what the baseline had `counted`, by item and hour."""
    covered = (
        f"(log_position <= {start.mark.position} AND ts < {sql_time(start.mark.as_of)})" if start else "false"
    )
    moderation = read_moderation(lake)
    is_boundary = start is not None and start.table == "standings"
    last_known = start.voids if start else 0
    void_now = _is_void(moderation, None)
    void_then = _is_void(moderation, last_known)
    matters = f"NOT {covered}"
    known = start.duplicates if start else "false"
    if start and is_boundary:
        # Copies are looked for where an hourly run looks.
        (row,) = lake.query("events", f"SELECT min({_TS}) AS ts FROM events WHERE {matters} AND {wanted}")
        times = [time for time in (since, row["ts"]) if time is not None]
        dedupe = lake.deployment.batch.dedupe
        dated = max(min(times, default=as_of) - dedupe, _YEAR_TWO)
        arrived = start.mark.last_arrival - lake.deployment.stream.dedupe
        matters = f"log_position > {start.mark.position} OR arrived_at >= {sql_time(arrived)}"
        dated_from = sql_time(min(dated, start.mark.as_of))
        matters += f" OR ts >= {dated_from}"
        # A change to another counter matters only if it is dated before a copy that has counted.
        if positions := _appends_with_copies(lake, start.mark, f"{wanted} OR ts < {dated_from}", matters):
            matters += f" OR log_position IN ({', '.join(map(str, positions))})"
        if moderation.last_void > start.voids:
            matters += f" OR {void_now} OR {void_then}"
    return f"""
        WITH near AS (
            SELECT event_id, item_id, user_id, ts, log_position, log_sequence, {covered} AS is_covered,
                CAST({amount} AS DECIMAL(38, 0)) AS amount
            FROM {in_effect_sql(lake, "events", last_known)} WHERE {matters}
        ), copies AS (
            SELECT * FROM near WHERE event_id IN (SELECT event_id FROM near WHERE {wanted})
        ), judged AS (
            SELECT copies.*, row_number() OVER (
                PARTITION BY event_id ORDER BY ts, copies.log_position, copies.log_sequence
            ) AS place
            FROM copies LEFT ANTI JOIN (
                SELECT log_position, log_sequence FROM exclusions WHERE {known}
            ) known ON copies.log_position = known.log_position AND copies.log_sequence = known.log_sequence
        )
        SELECT item_id, {_TS} - ({_TS} % {HOUR} + {HOUR}) % {HOUR} AS hour,
            sum(CASE WHEN place = 1 AND ts < {sql_time(as_of)} AND ({void_now}) IS NOT TRUE
                THEN amount END) AS counts,
            sum(CASE WHEN is_covered AND ({void_then}) IS NOT TRUE THEN amount END) AS counted
        FROM judged WHERE {wanted} GROUP BY 1, 2
    """


def _is_void(moderation: Moderation, up_to: int | None) -> str:
    return " OR ".join(sql_among(field, ids) for field, ids in moderation.voided(up_to).items())


def _appends_with_copies(lake: ReadOnlyLake, boundary: Mark, chosen: str, read_anyway: str) -> list[int]:
    """Returns the positions of the remembered copies of the `chosen` deliveries since the batch boundary.

    Of the millions that are remembered, only the ids are compared.
    """
    query = f"""
        SELECT DISTINCT earlier.log_position FROM (
            SELECT event_id FROM events WHERE log_position > {boundary.position} AND ({chosen})
        ) arrived JOIN (
            SELECT event_id, log_position FROM events
            WHERE log_position >= {remembered_from(lake, boundary)} AND NOT ({read_anyway})
        ) earlier ON arrived.event_id = earlier.event_id
    """
    return [row["log_position"] for row in lake.scan("events", query)]
