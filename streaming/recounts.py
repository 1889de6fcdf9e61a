"""Counts items again from the lake, with the batch layer's own functions, and sends them to the shards.

All corrections are this one mechanism. A start counts everything. After that, the cause decides the items:

    - A void or an approval reaches the items of its events, which are counted from the whole log.
    - A copy that beats the one that has counted displaces it, and reaches the items of both.
    - A reversal reaches its own item, and so does a change to the event that it names.
    - A new batch boundary reaches the items with a duplicate, a limit or a catalog attribute that the run
      has otherwise. It also reaches all items of a chart with a sketch.

A chart with an `item` is counted whole or not at all, since its totals do not tell events' items apart.

Recounts take turns, and ticks carry on meanwhile (see `shards.recount`). They wait for a recount only if it
outlasts a whole step of a rolling window, or 10 million new events.
"""

from collections.abc import Collection
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.lake.arrivals import remembered_from
from hitparade.lake.revisions import catalog_at, revised_events, rules_at
from hitparade.ranking.columns import any_of, at, between, union
from hitparade.ranking.duplicates import (
    DELIVERY,
    REVISED,
    duplicates_after_review,
    without,
)
from hitparade.ranking.entries import dated_in
from hitparade.ranking.limits import RULE
from hitparade.ranking.narrowing import only_charts
from hitparade.ranking.pinning import Pins, broadcast_if_few
from hitparade.ranking.standings import Standings, advance, recompute_items, recount, recount_items
from hitparade.schemas.events import HELD
from hitparade.schemas.marks import Revision
from hitparade.streaming.feeds import Feeds
from hitparade.streaming.findings import (
    displaced_copies,
    from_new_boundary,
    judged_otherwise,
    outdated_in_boundary,
    rejudged,
    with_finding,
)
from hitparade.streaming.reading import Basis, CountedLog, Finding
from hitparade.streaming.shards.judge import DISPLACES, REVERSES
from hitparade.streaming.state.counts import Block
from hitparade.streaming.state.moment import Moment


def count_everything(start: CountedLog, moment: Moment, feeds: Feeds, *, ticks_follow: bool) -> Basis:
    """Counts all items as a batch run would, and returns the basis with the findings. `start` has none."""
    basis = start.basis
    deployment = start.lake.deployment
    if start.boundary and start.boundary.mark == start.mark:
        feeds.standings(start.boundary.rows, deployment, moment)
    else:
        with Pins() as pins:
            step = advance(
                start.boundary,
                start.log,
                start.mark,
                deployment,
                remembered_from=remembered_from(start.lake, basis.boundary.mark if basis.boundary else None),
                sealed=start.sealed,
                revised=_revised(start, basis.settled, pins),
            )
            if step.found is not None:
                finding = Finding(start.mark.position, basis.revision, step.found, step.verdicts)
                basis = replace(basis, findings=(finding,))
            feeds.standings(step.standings.rows, deployment, moment)
    _send_rules(start, feeds)
    _send_rest(replace(start, basis=basis), deployment, None, moment, feeds, ticks_follow=ticks_follow)
    return basis


def send_catalog(counted: CountedLog, feeds: Feeds) -> None:
    if counted.basis.revision.catalog:
        feeds.catalog(catalog_at(counted.spark, counted.lake, counted.basis.revision))


def recounted_whole(deployment: Deployment, *, is_adopting: bool) -> Deployment:
    """Returns the charts of which a recount covers all items. A sketch's errors would add up for ever."""
    return only_charts(deployment, lambda chart: bool(chart.item or (chart.sketch and is_adopting)))


def correct(
    before: CountedLog,
    basis: Basis,
    unsettled_after: int | None,
    blocks: Collection[Block],
    moment: Moment,
    feeds: Feeds,
) -> Basis:
    """Takes the shards from one basis to another, and returns that with its findings.

    Ticks have left out the displacing copies and the reversals after any position `unsettled_after`.
    `blocks` are those in which the shards have counts for limits.
    """
    is_adopting = basis.boundary != before.basis.boundary
    deployment = before.lake.deployment
    with Pins() as pins:
        after = from_new_boundary(before, basis) if is_adopting else replace(before, basis=basis)
        if basis.revision.catalog != before.basis.revision.catalog:
            send_catalog(after, feeds)
        if is_adopting or basis.revision.catalog != before.basis.revision.catalog:
            _send_rules(after, feeds)
        # The deliveries whose items need a recount are gathered in `reached`, or in `judged` if only a
        # verdict on them differs. `found` gathers the new duplicates.
        reached, judged = judged_otherwise(before, after, pins) if is_adopting else ([], [])
        found = []
        if (revised := _revised(after, before.basis.revision, pins)) is not None:
            reached.append(revised)
            if blocks:
                _mend_counts(before, after, revised, blocks, feeds)
            if HELD in after.log.columns:
                found.append(
                    pins.adopt(
                        duplicates_after_review(
                            after.log, deployment.duplicates, revised, after.excluded.duplicates
                        )
                    )
                )
                feeds.ids(after.log.join(revised.where("is_moderated"), REVISED, "left_semi"))
        if unsettled_after is not None and before.verdicts is not None:
            unsettled = before.verdicts.where(F.col("log_position") > unsettled_after)
            reached.append(unsettled.where(F.col(RULE).isin(DISPLACES, REVERSES)))
            if not (displacing := unsettled.where(F.col(RULE) == DISPLACES)).isEmpty():
                found.append(displaced := pins.adopt(displaced_copies(after, displacing)))
                if blocks and deployment.duplicates == "latest":  # An old version uses up no limit.
                    feeds.claims(
                        after.log.join(broadcast_if_few(displaced.select(DELIVERY)), DELIVERY, "left_semi"),
                        blocks,
                        -1,
                    )
        verdicts = rejudged(after, found, is_adopting=is_adopting)
        if verdicts is not None:
            judged.append(pins.adopt(verdicts))
        if found or verdicts is not None:
            after = with_finding(after, found, verdicts)
        is_same = before.basis.revision == basis.settled
        beyond_boundary = revised if is_same else _revised(after, basis.settled, pins)
        outdated = outdated_in_boundary(after, beyond_boundary, pins)
        reached += [*found, after.log.limit(0) if outdated is None else outdated]
        items = pins.add(union([*reached, *judged], "item_id").distinct())
        whole = recounted_whole(deployment, is_adopting=is_adopting)
        others = only_charts(deployment, lambda chart: chart.name not in whole.charts)
        if others.charts and not items.isEmpty():
            feeds.items(items)
            _send(after, others, broadcast_if_few(items), outdated, moment, feeds)
        if any(chart.item for chart in whole.charts.values()) and union(reached, "item_id").isEmpty():
            has_verdicts = not items.isEmpty()
            whole = only_charts(
                whole, lambda c: bool((c.sketch and is_adopting) or (c.has_verdicts and has_verdicts))
            )
            feeds.whole_charts(whole.charts.keys())
        if whole.charts:
            _send(after, whole, None, outdated, moment, feeds)
    return after.basis


def _revised(counted: CountedLog, old: Revision, pins: Pins) -> DataFrame | None:
    """Returns the events that read otherwise than under `old`, pinned, or None if nothing is revised."""
    new = counted.basis.revision
    return None if old == new else pins.add(revised_events(counted.spark, counted.lake, old, new))


def _mend_counts(
    before: CountedLog, after: CountedLog, revised: DataFrame, blocks: Collection[Block], feeds: Feeds
) -> None:
    """Counts the revised events again in the blocks of limits, since a void event uses up no limit.

    Filling the blocks anew would hold up a tick.
    """
    for counted, sign in ((before, -1), (after, 1)):
        events = counted.log.join(broadcast_if_few(revised.select(REVISED)), REVISED, "left_semi")
        feeds.claims(without(events, before.excluded.duplicates), blocks, sign)


def _send_rules(counted: CountedLog, feeds: Feeds) -> None:
    """Sends the boundary's verdicts on items. Before a first batch run, they are those of this moment."""
    as_of = (counted.basis.boundary or counted).mark.as_of
    if rules := rules_at(counted.spark, counted.lake, counted.basis.revision, as_of):
        feeds.item_rules(rules)


def _send(
    counted: CountedLog,
    charted: Deployment,
    items: DataFrame | None,
    outdated: DataFrame | None,
    moment: Moment,
    feeds: Feeds,
) -> None:
    """Recounts these items, or all, from the boundary, and the `outdated` ones from the whole log."""
    log = counted.log
    start = counted.boundary or counted.sealed
    standings = Standings(counted.mark, log, *counted.excluded)
    if items is None:
        rows = recount(log, counted.excluded, counted.mark, charted, start)
    else:
        rows = recount_items(standings, items, log, charted, start)
    if outdated is not None:
        rows = recompute_items(replace(standings, rows=rows), outdated, log, charted, counted.sealed).rows
    feeds.standings(rows, charted, moment)
    _send_rest(counted, charted, items, moment, feeds, ticks_follow=True)


def _send_rest(
    counted: CountedLog,
    charted: Deployment,
    items: DataFrame | None,
    moment: Moment,
    feeds: Feeds,
    *,
    ticks_follow: bool,
) -> None:
    """Sends the events that the shards need and that standings do not show."""
    spans = [between(span.start(moment.as_of), end) for span, end in moment.leaving.items()]
    if ended := [period for chart in charted.charts.values() for period in moment.ended(chart)]:
        spans.append(dated_in(ended))
    if ticks_follow:
        spans.append(F.col("ts") >= at(moment.as_of))
    if spans:
        events = counted.events(any_of(spans))
        feeds.beyond_standings(
            events if items is None else events.join(items, "item_id", "left_semi"), charted, moment
        )
