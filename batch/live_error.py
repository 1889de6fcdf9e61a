"""Measures how wrong a sample of one tick's boards was, against exact boards of its time and position."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import fmean

from hitparade.batch.job import Job
from hitparade.batch.live_causes import Moderated, WrongBoard, causes_of
from hitparade.batch.live_doubts import find_doubts
from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Fading, Window
from hitparade.core.clock import Instant
from hitparade.lake.arrivals import remembered_from
from hitparade.lake.moderation import Moderation, read_moderation
from hitparade.lake.reconciliations import LiveError
from hitparade.ranking.item_rules import ItemRules
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import rank
from hitparade.ranking.standings import Advance, Standings, advance
from hitparade.schemas.marks import Mark, Revision
from hitparade.serving.board import Entry, parse_entries
from hitparade.serving.sample import LiveSample


@dataclass(frozen=True)
class Difference:
    """Describes how a live board differs from the exact one."""

    length: int
    rank_errors: list[int]
    """Holds the difference in rank for each item that both boards list."""
    score_error: float
    wrong_items: set[str]


def compare(live: Sequence[Entry], exact: Sequence[Entry], window: Window) -> Difference:
    ours, theirs = ({entry.item_id: entry for entry in entries} for entries in (live, exact))
    ranks = []
    errors = dict.fromkeys(ours.keys() ^ theirs.keys(), 0.0)
    for item in ours.keys() & theirs.keys():
        a = Decimal(ours[item].score)
        b = Decimal(theirs[item].score)
        ranks.append(abs(ours[item].rank - theirs[item].rank))
        gap = float(abs(a - b))
        size = float(max(abs(a), abs(b)))
        rounding = 2e-6 + size * 1e-9 if isinstance(window.kind, Fading) else 0
        if gap > rounding:
            errors[item] = gap / size
    return Difference(max(len(live), len(exact)), ranks, max(errors.values(), default=0.0), set(errors))


def measure_live_error(
    job: Job, sample: LiveSample, old: Standings | None, run: Advance, revision: Revision
) -> LiveError | None:
    """Returns the error, or None for a tick from before the `old` standings with which `run` began."""
    new = run.standings
    found = run.found
    moderation = read_moderation(job.lake)
    mark = Mark(sample.as_of, sample.position, new.mark.last_arrival)
    deployment = job.deployment
    start = new if _reaches(mark, new.mark) else old
    events = job.events(revision)
    if start and not _reaches(mark, start.mark):
        return None
    with Pins() as pins:
        first = remembered_from(job.lake, start.mark if start else None)
        sealed = job.sealed(new.mark.as_of)
        step = advance(start, events, mark, deployment, remembered_from=first, sealed=sealed)
        pins.callback(step.release)
        if step.found is not None:
            found = step.found if found is None else found.unionByName(step.found)
        rules = job.rules(revision, old.mark.as_of if old else mark.as_of)  # Ticks go by their boundary's.
        exact = _exact_boards(step.standings, sample, deployment, moderation.hidden, rules)
        differences = []
        wrong = []
        for (segment, name), live in sample.boards.items():
            chart = deployment.charts[segment.chart]
            window = deployment.windows[name]
            right = exact[segment, name]
            difference = compare(live, right, window)
            differences.append(difference)
            if items := difference.wrong_items:
                error = sample.max_errors[segment, name]
                wrong.append(WrongBoard(chart, window, segment.values, live, right, items, error))
        causes: set[str] = set()
        if wrong:
            asked = {item for board in wrong for item in board.items}
            doubts = find_doubts(events, step.standings, found, old.mark if old else None, asked, job.lake)
            moderated = _moderated_since(moderation, sample.generated_at - deployment.stream.fresh_for)
            causes = {cause for board in wrong for cause in causes_of(board, doubts, moderated)}
    shared = [error for each in differences for error in each.rank_errors]
    listed = sum(each.length for each in differences)
    return LiveError(
        mark,
        len(differences),
        len(shared) / listed if listed else 1.0,
        fmean(shared or [0]),
        max(each.score_error for each in differences),
        ", ".join(sorted(causes)) or None,
    )


def _exact_boards(
    standings: Standings,
    sample: LiveSample,
    deployment: Deployment,
    hidden: frozenset[str],
    rules: ItemRules | None,
) -> dict[tuple[Segment, str], list[Entry]]:
    exact: dict[tuple[Segment, str], list[Entry]] = {board: [] for board in sample.boards}
    segments = {segment for segment, _ in sample.boards}
    for row in rank(standings.rows, deployment, segments, hidden, rules).collect():
        segment = Segment(row["chart"], tuple(row[name] for name in deployment.charts[row["chart"]].by))
        exact[segment, row["window"]] = parse_entries(row["_top"])
    return exact


def _moderated_since(moderation: Moderation, time: Instant) -> Moderated:
    recent = [each for each in moderation.decisions if each.decided_at >= time]
    hidden = {each.id for each in recent if each.action == "hide"}
    restored = {each.id for each in recent if each.action == "restore"}
    return Moderated(hidden, restored)


def _reaches(mark: Mark, start: Mark) -> bool:
    return mark.as_of >= start.as_of and mark.position >= start.position
