"""Turns one micro-batch into one position of the event log: runs its job, and commits the files."""

import pickle
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from hitparade.core.clock import now
from hitparade.events.passing import take_passed_over
from hitparade.lake.log import EventLog, Head
from hitparade.lake.moderation import read_moderation
from hitparade.streaming.dead_letters import DeadLetters
from hitparade.streaming.intake_plan import LARGE_MESSAGE, QueryPlan, Tap
from hitparade.streaming.intake_tasks import ORDER_PROPERTY, AppendOrder, TaskSummary
from hitparade.streaming.upstream import Upstream


class Append(NamedTuple):
    """Describes one micro-batch that has been committed."""

    head: Head
    """This is the head of the log after the commit."""
    token: str
    """Names the attempt that was committed. The shards keep the events of each attempt under its token."""
    tap: Tap | None
    """This is the tap that handed every event to the shards. If it is None, they are read from the log."""
    events: int
    rejected: Counter[str]
    passed_over: Mapping[str, int] = {}
    """Counts by their kind the messages that hold no event, such as tombstones."""


class OutdatedError(Exception):
    """Something that the query holds has changed, so it has to start again."""


class LargeMessageError(OutdatedError):
    """A large message has come, and the query was planned for small ones."""


class Appender:
    """Appends the micro-batches of one query, which begins at the offsets and the topics of `start`."""

    def __init__(
        self, spark: SparkSession, upstream: Upstream, letters: DeadLetters, start: Head, plan: QueryPlan
    ) -> None:
        self._context = spark.sparkContext
        self._upstream = upstream
        self._letters = letters
        self.plan = plan
        self._lake = plan.lake
        self._log = EventLog(spark, plan.lake)
        self._topic_ids = start.topic_ids
        self._offsets = dict(start.offsets)

    def append(self, summaries: DataFrame, ends: Mapping[str, int]) -> Append | None:
        """Runs the job of `summaries` and commits its files. Returns None if the micro-batch moves no offset.

        `ends` is how far it reaches. The log records that, and not its last message: the marker of a
        transaction has an offset too, and would seem to have expired unread.
        """
        passed = {source: end for source, end in ends.items() if end > self._offsets.get(source, 0)}
        if not passed:
            return None
        # The lock spans the job: the files hold their position, and an erasure deletes uncommitted ones.
        with self._lake.lock("log"):
            old = self._log.head()
            self._require_current(old)
            order, tasks = self._run(summaries, old.position + 1, ends)
            self._upstream.require_same(self._log)
            events = sum(task.events for task in tasks)
            rejected = Counter[str]()
            for task in tasks:
                rejected += task.rejected
            passed_over = take_passed_over(rejected)
            new = replace(
                old,
                position=order.position,
                last_arrival=max(old.last_arrival, order.arrival) if events or rejected else old.last_arrival,
                offsets={**old.offsets, **self._offsets, **passed},
                topic_ids={**old.topic_ids, **self._topic_ids},
            )
            event_files = [task.event_file for task in tasks if task.event_file]
            self._log.append_files(new, event_files, [task.reject_file for task in tasks if task.reject_file])
        self._offsets |= passed
        tap = self.plan.tap if all(task.has_delivered for task in tasks) else None
        return Append(new, order.token, tap, events, rejected, passed_over)

    def _require_current(self, head: Head) -> None:
        has_log_moved = any(head.offsets.get(source, at) != at for source, at in self._offsets.items())
        has_new_erasure = read_moderation(self._lake).erased != self.plan.moderation.erased
        if has_log_moved or has_new_erasure or self._context.defaultParallelism != self.plan.tasks:
            raise OutdatedError

    def _run(
        self, summaries: DataFrame, position: int, ends: Mapping[str, int]
    ) -> tuple[AppendOrder, list[TaskSummary]]:
        registered = self.plan.schemas.registered() if self.plan.schemas else None
        order = AppendOrder(
            uuid.uuid4().hex,
            position,
            now(),
            max(ends.values()),
            self._letters.has_topic,
            registered=registered,
        )
        try:
            return self._run_until_complete(summaries, order)
        except Exception as error:
            messages = self._upstream.read_otherwise(summaries.sparkSession, error, self._offsets, ends)
            if messages is None:
                raise
        return self._run_until_complete(self.plan.summaries(messages), replace(order, token=uuid.uuid4().hex))

    def _run_until_complete(
        self, summaries: DataFrame, order: AppendOrder
    ) -> tuple[AppendOrder, list[TaskSummary]]:
        """Runs the job again if its tasks needed what only the driver can get."""
        while True:
            self._context.setLocalProperty(ORDER_PROPERTY, order.as_text())
            tasks = _collect(summaries)
            unknown = sum((task.unknown_schemas for task in tasks), Counter[int]())
            problem = next((task.mail_problem for task in tasks if task.mail_problem), None)
            if unsent := sum(task.unsent_letters for task in tasks):
                problem = problem or self._letters.ensure_topic()
            if problem:
                self._letters.report_unsent(unsent, problem)
            if self.plan.schemas and unknown:
                order = replace(
                    order, registered=self.plan.schemas.registered(unknown), may_ask_registry=False
                )
            elif problem or not unsent:
                return order, tasks
            has_mailed = order.has_mailed | {task.partition for task in tasks if task.has_mailed}
            order = replace(
                order, token=uuid.uuid4().hex, may_mail=self._letters.has_topic, has_mailed=has_mailed
            )


def _collect(summaries: DataFrame) -> list[TaskSummary]:
    try:
        return [pickle.loads(summary) for (summary,) in summaries.collect()]
    except Exception as error:
        if LARGE_MESSAGE in str(error):
            raise LargeMessageError from None
        raise
