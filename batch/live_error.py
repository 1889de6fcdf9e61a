"""How wrong the live boards were: a sample of one tick, against exact boards of its time and position."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import fmean

from pyspark.sql import DataFrame

from hitparade.batch.job import Job
from hitparade.boards.board import Entry, parse_entries
from hitparade.boards.sample import LiveSample
from hitparade.charts.columns import id_table
from hitparade.charts.pinning import Pins
from hitparade.charts.rank import rank
from hitparade.charts.standings import Advance, Standings, advance
from hitparade.config.model import Chart, Place
from hitparade.config.windows import Fading, Velocity, Window
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reconciliations import LiveError
from hitparade.schemas.marks import Mark, Revision


@dataclass(frozen=True)
class Difference:
    """Between two versions of a board."""

    length: int
    rank_errors: list[int]
    """For each item that both list."""
    score_error: float
    wrong_items: set[str]


def compare(live: Sequence[Entry], exact: Sequence[Entry], window: Window) -> Difference:
    ours, theirs = ({entry.item_id: entry for entry in entries} for entries in (live, exact))
    ranks, errors = [], dict.fromkeys(ours.keys() ^ theirs.keys(), 0.0)
    for item in ours.keys() & theirs.keys():
        a, b = Decimal(ours[item].score), Decimal(theirs[item].score)
        ranks.append(abs(ours[item].rank - theirs[item].rank))
        gap, size = float(abs(a - b)), float(max(abs(a), abs(b)))
        if gap > (2e-6 + size * 1e-9 if isinstance(window.kind, Fading) else 0):  # doubles round
            errors[item] = gap / size
    return Difference(max(len(live), len(exact)), ranks, max(errors.values(), default=0.0), set(errors))


def measure_live_error(
    job: Job, sample: LiveSample, old: Standings | None, run: Advance, revision: Revision
) -> LiveError | None:
    """`run` began with the old standings. None for a tick from before those."""
    new, found, hidden = run.standings, run.found, read_moderation(job.lake).hidden
    mark, deployment = Mark(sample.as_of, sample.position, new.mark.last_arrival), job.deployment
    start = new if _reaches(mark, new.mark) else old
    if start and not _reaches(mark, start.mark):
        return None
    with Pins() as pins:
        step = advance(
            start, job.events(revision), mark, deployment, thorough=True, sealed=job.sealed(new.mark.as_of)
        )
        pins.callback(step.release)
        if step.found is not None:
            found = step.found if found is None else found.unionByName(step.found)
        exact = {}
        for row in rank(
            step.standings.rows, deployment, {place for place, _ in sample.boards}, hidden
        ).collect():
            place = Place(row["chart"], tuple(row[name] for name in deployment.charts[row["chart"]].by))
            exact[place, row["window"]] = row["_top"]
        differences = [
            (
                compare(live, parse_entries(exact.get((place, name), "[]")), window),
                deployment.charts[place.chart],
                window,
            )
            for (place, name), live in sample.boards.items()
            for window in [deployment.windows[name]]
        ]
        cause = _cause([(each.wrong_items, c, w) for each, c, w in differences if each.wrong_items], found)
    shared = [error for each, *_ in differences for error in each.rank_errors]
    listed = sum(each.length for each, *_ in differences)
    score_error = max(each.score_error for each, *_ in differences)
    return LiveError(
        mark,
        len(differences),
        len(shared) / listed if listed else 1.0,
        fmean(shared or [0]),
        score_error,
        cause,
    )


def _reaches(mark: Mark, start: Mark) -> bool:
    return mark.as_of >= start.as_of and mark.position >= start.position


def _cause(wrong: list[tuple[set[str], Chart, Window]], found: DataFrame | None) -> str | None:
    copied, has_copies = set(), bool(wrong) and found is not None and not found.isEmpty()
    if has_copies and found is not None:
        items = id_table(found.sparkSession, "item_id", {item for own, _, _ in wrong for item in own})
        copied = {item for (item,) in found.join(items, "item_id").select("item_id").distinct().collect()}

    def cause(items: set[str], chart: Chart, window: Window) -> str:
        # Any item moves the market, and with it every velocity score.
        if items & copied or (has_copies and isinstance(window.kind, Velocity)):
            return "duplicates"
        return "sketch" if chart.sketch else "limits" if chart.limits else "unexplained"

    causes = {cause(*each) for each in wrong}
    return "unexplained" if "unexplained" in causes else ", ".join(sorted(causes)) or None
