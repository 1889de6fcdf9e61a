"""Turns a request's body into Kafka messages. An event gets in only if the stream's cleaner reads it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from hitparade.config.model import Deployment, Field
from hitparade.core.clock import Instant
from hitparade.events.clean import clean, source_of
from hitparade.events.columns import trimmed
from hitparade.events.decoding import is_deeper
from hitparade.events.http.bodies import (
    DEEPEST,
    TOO_DEEP,
    batch_entries,
    single_event,
)
from hitparade.events.http.stamps import Stamps, new_id, time_stamp
from hitparade.events.messages import message_texts
from hitparade.runtime.kafka import LARGEST_MESSAGE

LARGEST_EVENT = LARGEST_MESSAGE - 5000
"""This counts bytes, with stamps. The rest is for Kafka's framing and a key of 1,024 4-byte characters."""


class Admitted(NamedTuple):
    """Holds an event's message for Kafka, and some of its values as the stream will clean them."""

    event_id: str
    item_id: str
    type: str | None
    message: bytes


class Refused(NamedTuple):
    field: str | None
    """This is the field at fault, under the name that the sender knows it by."""
    reason: str
    status: int = 422


_TOO_LARGE = Refused(None, f"larger than {LARGEST_EVENT:,} bytes", 413)


class Admission:
    """Judges events, in any thread. `one` and `many` raise BodyError if the body as a whole is wrong."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._stamps = Stamps(deployment)
        envelopes = {path: Field(path, "string", path, (path,)) for path in deployment.nested_paths}
        self._envelopes = replace(deployment, fields=envelopes)
        readers = Counter(key for field in deployment.fields.values() for key in set(field.keys))
        self._shares_stamps = any(readers[deployment.fields[name].keys[0]] > 1 for name in ("event_id", "ts"))

    def one(self, body: bytes, arrival: Instant) -> Admitted | Refused:
        return self.judge([single_event(body)], arrival)[0]

    def many(self, body: bytes, arrival: Instant) -> list[Admitted | Refused]:
        return self.judge(batch_entries(body), arrival)

    def judge(self, messages: Sequence[bytes], arrival: Instant) -> list[Admitted | Refused]:
        """Judges messages, which must be valid JSON. A call costs about as much for a hundred as for one."""
        refusals = [self._past_limit(message) for message in messages]
        within = [message for message, refusal in zip(messages, refusals, strict=True) if not refusal]
        verdicts = iter(self._cleaned(within, arrival))
        return [refusal or next(verdicts) for refusal in refusals]

    def _past_limit(self, message: bytes) -> Refused | None:
        if len(message) > LARGEST_EVENT:
            return _TOO_LARGE
        if message.count(b"{") + message.count(b"[") <= DEEPEST:
            return None
        texts = [message.decode()]
        if self._envelopes.fields and b"\\" in message:  # an envelope may hold its object as a string
            found = message_texts(pa.array([message]), self._envelopes)
            texts += [found[path][0].as_py() or "" for path in self._envelopes.fields]
        return Refused(None, TOO_DEEP) if any(is_deeper(text, DEEPEST) for text in texts) else None

    def _cleaned(self, messages: Sequence[bytes], arrival: Instant) -> list[Admitted | Refused]:
        texts = message_texts(pa.array(messages, pa.binary()), self._deployment)
        times = trimmed(texts["ts"])
        stamp = time_stamp(arrival)
        if times.null_count:
            texts["ts"] = times.fill_null(pa.scalar(stamp, pa.string()))
        rows = pa.record_batch(texts | {"_fallback_id": pa.nulls(len(messages), pa.string())})
        events = clean(rows, self._deployment, arrival)
        columns = [
            times,
            rows["_problem"],
            *events.select(["_reason", "event_id", "item_id", "type"]).columns,
        ]
        verdicts: list[Admitted | Refused] = []
        again: dict[int, bytes] = {}
        for sent, time, problem, reason, event_id, item_id, kind in zip(
            messages, *(column.to_pylist() for column in columns), strict=True
        ):
            if reason:
                verdicts.append(Refused(None if problem else source_of(reason, self._deployment), reason))
                continue
            missing = {} if event_id else {"event_id": (event_id := new_id(arrival))}
            if not time:
                missing["ts"] = stamp
            message = self._stamps.onto(sent, missing) if missing else sent
            # Another field may read the column that now holds a stamp.
            if missing and (self._shares_stamps or len(message) > LARGEST_EVENT):
                again[len(verdicts)] = message
            verdicts.append(Admitted(event_id, item_id, kind, message))
        if again:
            for index, verdict in zip(again, self.judge(list(again.values()), arrival), strict=True):
                verdicts[index] = verdict
        return verdicts
