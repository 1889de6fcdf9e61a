"""Turns a request's body into Kafka messages. An event gets in only if the stream's cleaner reads it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import DELETED, Deployment, Field
from hitparade.core.clock import Instant
from hitparade.events.clean import clean, source_of
from hitparade.events.columns import trimmed
from hitparade.events.decoding import is_deeper
from hitparade.events.deletes import are_deletes
from hitparade.events.http.bodies import (
    DEEPEST,
    TOO_DEEP,
    batch_entries,
    single_event,
)
from hitparade.events.http.stamps import Stamps, new_id, time_stamp
from hitparade.events.ids import is_of_element
from hitparade.events.messages import MessageRows, message_parts, message_texts
from hitparade.events.passing import PASSED_OVER
from hitparade.runtime.kafka import LARGEST_MESSAGE

LARGEST_EVENT = LARGEST_MESSAGE - 5000
"""This counts bytes, with stamps. The rest is for Kafka's framing and a key of 1,024 4-byte characters."""


class Admitted(NamedTuple):
    """Holds an event's message for Kafka, and some of its values as the stream will clean them."""

    event_id: str
    item_id: str
    type: str | None
    message: bytes
    ts: Instant = 0


class Refused(NamedTuple):
    field: str | None
    """This is the field at fault, under the name that the sender knows it by."""
    reason: str
    status: int = 422


_NEEDS_NO_STAMP = "none"
_TOO_LARGE = Refused(None, f"larger than {LARGEST_EVENT:,} bytes", 413)


class Admission:
    """Judges events, in any thread. `one` and `many` raise BodyError if the body as a whole is wrong."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._stamps = Stamps(deployment)
        envelopes = {path: Field(path, "string", path, (path,)) for path in deployment.nested_paths}
        self._envelopes = replace(deployment, fields=envelopes, each=None)
        readers = Counter(key for field in deployment.fields.values() for key in set(field.keys))
        shares_stamps = any(readers[deployment.fields[name].keys[0]] > 1 for name in ("event_id", "ts"))
        # Another field may read the column that holds a stamp, and an element adds its position to the id.
        self._stamps_matter = shares_stamps or deployment.each is not None
        self._needs_own_id = is_of_element(["event_id"], deployment)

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
        """A message is refused whole if any of its elements is, since its sender can mend it."""
        verdicts: dict[int, Admitted | Refused] = {}
        again: dict[int, bytes] = {}
        for part in message_parts(pa.array(messages, pa.binary()), self._deployment):
            for index, time, problem, reason, event_id, item_id, kind, ts in self._rows(part, arrival):
                if isinstance(verdicts.get(index), Refused):
                    continue
                if problem and problem.startswith(PASSED_OVER):
                    verdicts[index] = Admitted(new_id(arrival), "", None, messages[index])
                elif reason or (self._needs_own_id and not event_id):
                    reason = reason or f"{self._deployment.fields['event_id'].source} is missing"
                    verdicts[index] = Refused(
                        None if problem else source_of(reason, self._deployment), reason
                    )
                    again.pop(index, None)
                elif index not in verdicts:
                    missing = {} if event_id else {"event_id": (event_id := new_id(arrival))}
                    if not time:
                        missing["ts"] = time_stamp(arrival)
                    message = self._stamps.onto(messages[index], missing) if missing else messages[index]
                    if missing and (self._stamps_matter or len(message) > LARGEST_EVENT):
                        again[index] = message
                    verdicts[index] = Admitted(event_id, item_id, kind, message, ts)
        if again:
            verdicts.update(zip(again, self.judge(list(again.values()), arrival), strict=True))
        return list(verdicts.values())

    def _rows(self, part: MessageRows, arrival: Instant) -> Iterator[tuple[Any, ...]]:
        """Cleans the rows as if each message with no time had its stamp."""
        times = trimmed(part.texts["ts"])
        indices = np.arange(len(times)) if part.messages is None else np.asarray(part.messages)
        texts = part.texts | {"_fallback_id": pa.nulls(len(times), pa.string())}
        if DELETED in texts:  # A stamp would outdate the time of the deletion.
            times = pc.if_else(are_deletes(texts), times.fill_null(_NEEDS_NO_STAMP), times)
        if times.null_count:
            is_stamped = times.take(np.searchsorted(indices, indices)).is_null()
            texts["ts"] = pc.if_else(is_stamped, pa.scalar(time_stamp(arrival), pa.string()), texts["ts"])
        events = clean(pa.record_batch(texts), self._deployment, arrival)
        columns = [
            times,
            texts["_problem"],
            *events.select(["_reason", "event_id", "item_id", "type"]).columns,
            events["ts"].cast(pa.int64()),
        ]
        return zip(indices.tolist(), *(column.to_pylist() for column in columns), strict=True)
