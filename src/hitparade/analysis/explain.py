"""Explains an item's rank on a board, or its absence, by computing the board with the jobs' own steps."""

from dataclasses import dataclass, replace
from decimal import Context, Decimal

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from hitparade.analysis.scoring import Scoring, broken_rule, take_apart
from hitparade.analysis.verdicts import Group, judge
from hitparade.config.chart import Chart, Segment
from hitparade.config.model import Deployment, Duplicates
from hitparade.config.windows import Window
from hitparade.core.clock import Instant
from hitparade.lake.arrivals import remembered_from
from hitparade.lake.catalog import current_revision
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reading import ReadableLake
from hitparade.lake.revisions import read_log, rules_at
from hitparade.lake.runs import find_boundary, read_runs
from hitparade.lake.sealed import read_sealed
from hitparade.lake.standings import read_standings
from hitparade.ranking.narrowing import only_window
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import rank
from hitparade.ranking.reasons import COUNTED
from hitparade.ranking.segments import among, rolled_up
from hitparade.ranking.standings import advance
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Board, Entry, parse_entries

_EVERY_DIGIT = Context(prec=50)


@dataclass(frozen=True)
class Explanation:
    item: str
    mark: Mark
    board: Board
    scoring: Scoring
    events: list[Group]
    sealed_before: Instant | None
    """If the score may include events that retention has removed, they are those before this time."""
    duplicates: Duplicates

    @property
    def entry(self) -> Entry | None:
        return self.board_entry(self.board)

    def board_entry(self, board: Board) -> Entry | None:
        return next((entry for entry in board.entries if entry.item_id == self.item), None)

    @property
    def absent_because(self) -> str | None:
        if self.entry:
            return None
        if not self.scoring.score and all(group.verdict != COUNTED for group in self.events):
            return "no_events"
        return self.scoring.obstacle or "board_full"

    @property
    def above(self) -> Entry | None:
        """Returns the entry to pass next. For an item that only lacks room, that is the last one."""
        if entry := self.entry:
            return self.board.entries[entry.rank - 2] if entry.rank > 1 else None
        return self.board.entries[-1] if self.absent_because == "board_full" else None

    @property
    def below(self) -> Entry | None:
        entry = self.entry
        return self.board.entries[entry.rank] if entry and entry.rank < len(self.board.entries) else None

    def gap(self, other: Entry) -> Decimal:
        return _EVERY_DIGIT.subtract(Decimal(other.score), self.scoring.score or 0).copy_abs()


def one_board(deployment: Deployment, chart: Chart, window: Window) -> Deployment:
    return only_window(replace(deployment, charts={chart.name: chart}), window)


def explain(
    spark: SparkSession,
    lake: ReadableLake,
    segment: Segment,
    window: Window,
    item: str,
    mark: Mark,
    most: int,
    *,
    is_live: bool = False,
) -> Explanation:
    """Explains the item on one board at the mark, and keeps the `most` recent deliveries of each verdict.

    If the board `is_live`, items are eligible as they were in the last batch run.
    """
    deployment = one_board(lake.deployment, lake.deployment.charts[segment.chart], window)
    chart = deployment.charts[segment.chart]
    hidden = read_moderation(lake).hidden
    boundary = find_boundary(read_runs(lake), lake.deployment.definition)
    is_behind = boundary and boundary.mark.as_of <= mark.as_of and boundary.mark.position <= mark.position
    old = read_standings(spark, lake, boundary) if boundary and is_behind else None
    revision = boundary.revision if boundary and is_behind else current_revision(lake)
    log = read_log(spark, lake, revision)
    judged_at = old.mark.as_of if old and is_live else mark.as_of
    rules = rules_at(spark, lake, revision, judged_at, deployment)
    dimensions = dict(zip(chart.by, segment.values, strict=True))
    sealed = read_sealed(spark, lake, deployment, mark.as_of)
    with Pins() as pins:
        first = remembered_from(lake, old.mark if old else None)
        step = advance(old, log, mark, deployment, remembered_from=first, sealed=sealed)
        pins.callback(step.release)
        rows = pins.add(among(rolled_up(step.standings.rows, [chart], deployment), [segment], deployment))
        # With no dimensions, these rows make one board.
        flat = replace(deployment, charts={chart.name: replace(chart, by=(), rollup=(), spread=())})
        entries = [
            entry
            for row in rank(rows, flat, hidden=hidden, rules=rules).collect()
            for entry in parse_entries(row["_top"])
        ]
        scoring = take_apart(rows, item, deployment)
        if rules and not scoring.obstacle:
            scoring = replace(scoring, obstacle=broken_rule(rules, chart, item, scoring, entries))
        scoring = replace(scoring, obstacle="hidden") if item in hidden else scoring
        ranked = deployment.fields[chart.item or "item_id"]
        own = log.where(F.array_contains(ranked.name, item) if ranked.is_set else F.col(ranked.name) == item)
        own = pins.add(own)
        events = judge(own, step.standings.excluded, segment, mark, deployment, most)
    board = Board(chart.name, window.name, dimensions, entries)
    if listed := next((entry for entry in entries if entry.item_id == item), None):
        # The board's own score is shown, since floats that are added in another order may round apart.
        scoring = replace(scoring, score=Decimal(listed.score))
    sealed_before = sealed.mark.as_of if sealed and window.start(mark.as_of) is None else None
    return Explanation(item, mark, board, scoring, events, sealed_before, deployment.duplicates)
