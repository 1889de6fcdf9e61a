"""The same boards from DuckDB: the peer of the hourly job, and the check on every run."""

import time
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa

from hitparade.core.clock import HOUR, MINUTE, Instant
from hitparade.lake.tables import Lake
from hitparade.serving.board import Board


def window_starts(as_of: Instant) -> dict[str, Instant]:
    return {
        "day_start": -(-as_of // (15 * MINUTE)) * 15 * MINUTE - 24 * HOUR,
        "week_start": -(-as_of // HOUR) * HOUR - 168 * HOUR,
    }


def compute(lake: Lake, as_of: Instant, position: int, output: Path) -> float:
    """Writes every board to a Parquet file, and returns the seconds that it took."""
    log = "FROM read_parquet($files) WHERE log_position <= $position"
    parameters = {"files": lake.open("events").file_uris(), "position": position}
    return _write(log, parameters, as_of, "TRUE", output)


def compute_from_csv(file: Path, as_of: Instant, depth: int, output: Path) -> float:
    """Writes the top of every board to a CSV file, and returns the seconds that it took."""
    # Numbering the rows as they are read would keep the reading to one core.
    columns = "app_id AS item_id, epoch_ms(ts) AS ts, 1 AS log_position, rowid AS log_sequence"
    log = f"SELECT * EXCLUDE (ts), {columns} FROM lines"
    return _write(log, {}, as_of, f"rank <= {depth}", output, file)


def _write(
    log: str,
    parameters: Mapping[str, object],
    as_of: Instant,
    wanted: str,
    output: Path,
    csv: Path | None = None,
) -> float:
    query = Path(__file__).with_name("boards.sql").read_text()
    statement = (
        f"COPY (WITH log AS ({log}) FROM ({query}) WHERE {wanted}) TO $output (FORMAT {output.suffix[1:]})"
    )
    settings = {"temp_directory": str(output.parent / "spill"), "preserve_insertion_order": False}
    started = time.monotonic()
    with duckdb.connect(config=settings) as database:  # type: ignore[arg-type]
        if csv:
            database.execute("CREATE TEMP TABLE lines AS FROM read_csv(?)", [str(csv)])
        database.execute(
            statement, {**parameters, "as_of": as_of, **window_starts(as_of), "output": str(output)}
        )
    return time.monotonic() - started


def check(lake: Lake, boards: Sequence[Board], output: Path) -> float:
    """Fails unless these boards, of one version, are right. Returns DuckDB's seconds for all boards."""
    stamps = [board.stamp for board in boards if board.stamp and board.entries]
    ((as_of, position),) = {(stamp.as_of, int(stamp.version.split("-")[2])) for stamp in stamps}
    seconds = compute(lake, as_of, position, output)
    compare(boards, output)
    return seconds


def compare(boards: Sequence[Board], output: Path) -> None:
    wanted = pa.table({"key": [" ".join([board.chart, *board.dimensions.values()]) for board in boards]})
    with duckdb.connect() as database:
        database.register("wanted", wanted)
        rows = database.execute(
            "SELECT chart, name, country, category, list((item_id, score) ORDER BY rank) "
            "FROM read_parquet(?) "
            "WHERE concat_ws(' ', chart, country, category) IN (SELECT key FROM wanted) GROUP BY ALL",
            [str(output)],
        ).fetchall()
    expected = {tuple(row[:4]): row[4] for row in rows}
    for board in boards:
        name = (board.chart, board.window, *board.dimensions.values())
        if not _agrees(board, expected.get(name, [])):
            raise SystemExit(f"The board {' '.join(name)} differs from DuckDB's.")


def _agrees(board: Board, expected: list[tuple[str, Decimal]]) -> bool:
    found = [(item, Decimal(score)) for _, item, score in board.entries]
    if board.window != "trending" or len(found) != len(expected):
        return found == expected
    # Floats added in another order: items with all but equal scores may swap, also over the last place.
    scores = dict(expected)
    return all(
        _is_near(score, other) and _is_near(score, scores.get(item, expected[-1][1]))
        for (item, score), (_, other) in zip(found, expected, strict=True)
    )


def _is_near(score: Decimal, expected: Decimal) -> bool:
    return abs(score - expected) <= max(Decimal("0.001"), expected / 100_000)
