"""Decodes the messages that need their writer's schema: Avro and Protobuf.

A message's raw text is its whole record as JSON, which `load` can read, or its base64 if it does not decode.
"""

import base64
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import starmap
from typing import TypeAlias

import pyarrow as pa

from hitparade.config.model import Deployment
from hitparade.events.avro.decoder import AvroSchema
from hitparade.events.decoding import UndecodableError
from hitparade.events.json_fields import Problem
from hitparade.events.messages import (
    EMPTY_MESSAGE,
    FRAME,
    IN_BASE64,
    MessageRows,
    message_parts,
    record_parts,
)
from hitparade.events.passing import TOMBSTONE
from hitparade.events.records import Record, as_raw
from hitparade.events.registry import MessageDecoder, WriterSchema

Writers: TypeAlias = AvroSchema | Mapping[int, WriterSchema | str]
"""This is the schema of every message, or for each id its schema or why it has none."""

NOT_LOOKED_UP = "among too many new schema ids at once"


class RecordReader:
    def __init__(self, writers: Writers, deployment: Deployment) -> None:
        self._writers = writers
        self._is_framed = deployment.kafka.is_framed
        self._format = deployment.kafka.format.title()
        self._decoders: dict[int, MessageDecoder] = {}

    def read(self, origin: int, message: bytes | None) -> Record:
        if not message:
            return origin, "", Problem(TOMBSTONE if message is None else EMPTY_MESSAGE)
        try:
            record = self._record(message)
            return origin, as_raw(record), record
        except UndecodableError as error:
            problem = str(error)
        except RecursionError:
            problem = "nested too deeply"
        return origin, base64.b64encode(message).decode(), Problem(f"{problem} {IN_BASE64}")

    def _record(self, message: bytes) -> object:
        has_frame = len(message) >= FRAME and message[0] == 0 and message[1] < 0x80
        if self._is_framed and not has_frame:
            raise UndecodableError("no zero byte and schema id at the start")
        number = 0 if isinstance(self._writers, AvroSchema) else int.from_bytes(message[1:FRAME])
        decoder = self._decoders.get(number) or self._new_decoder(number)
        try:
            record = decoder.decode(message, FRAME if self._is_framed else 0)
        except UndecodableError as error:
            problem = f"not {self._format} of {f'schema {number}' if number else 'the schema'}: {error}"
            if has_frame and not self._is_framed:
                with suppress(UndecodableError):
                    decoder.decode(message, FRAME)
                    problem = "a schema id comes first, which needs `framing: confluent`"
            raise UndecodableError(problem) from None
        if type(record) is not dict:
            raise UndecodableError(f"not a record in {self._format}")
        return record

    def _new_decoder(self, number: int) -> MessageDecoder:
        schema = self._writers if isinstance(self._writers, AvroSchema) else self._writers.get(number)
        if schema is None or isinstance(schema, str):
            raise UndecodableError(schema or NOT_LOOKED_UP)
        self._decoders[number] = schema.decoder()
        return self._decoders[number]


def message_reading(
    deployment: Deployment, writers: Writers | None
) -> Callable[[pa.Array], Iterator[MessageRows]]:
    """Returns a function from an array of messages to their rows. With no `writers`, they are JSON."""
    if writers is None:
        return partial(message_parts, deployment=deployment)
    reader = RecordReader(writers, deployment)
    return lambda values: record_parts(starmap(reader.read, enumerate(values.to_pylist())), deployment)
