"""Turns Avro messages into rows of text. The driver finds the writers' schemas, and executors decode.

`_raw` is the whole record as JSON, which `load` can read, or the message in base64 if it does not decode.
"""

import base64
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.kafka import AvroSettings
from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.avro.decoder import AvroSchema, Decoder, UndecodableError
from hitparade.events.avro.registry import Registry
from hitparade.events.json_fields import RECORDS_AT_ONCE, field_texts
from hitparade.events.messages import EMPTY_MESSAGE, IN_BASE64
from hitparade.ingest.from_kafka import origin, with_texts
from hitparade.ranking.pinning import Pins

MOST_NEW_IDS = 1000
"""One append looks up this many ids, the commonest first. Noise on a topic could hold a million."""

Writers: TypeAlias = AvroSchema | Mapping[int, AvroSchema | str]
"""This is the schema of every message, or for each id its schema or why it has none."""

_NOT_LOOKED_UP = "among too many new schema ids at once"
_FRAME = 5
_BYTES_AT_ONCE = 500_000  # A decoded record can be hundreds of times the size of its message.
_LARGEST_SCHEMA = 10_000_000
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class AvroReader:
    def __init__(self, deployment: Deployment, settings: AvroSettings) -> None:
        self._deployment = deployment
        self._is_framed = settings.is_framed
        file = settings.schema_file
        self._schemas = _read_schema(file) if file else Registry(str(settings.registry))

    @property
    def writers(self) -> Writers | None:
        """Returns the schema file's schema, or None if the schemas come from a registry."""
        return self._schemas if isinstance(self._schemas, AvroSchema) else None

    def registered(self, new_ids: Counter[int] | None = None) -> Writers | None:
        """Asks the registry about `new_ids`, and returns all that it has said. With none, it returns None."""
        if isinstance(self._schemas, AvroSchema):
            return None
        commonest = sorted((new_ids or {}).items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_NEW_IDS]
        return {number: self._schemas.find(number) for number, _ in commonest} | self._schemas.known

    @contextmanager
    def rows(self, records: DataFrame) -> Iterator[DataFrame]:
        messages = records.select(F.col("value").alias("_message"), *origin())
        if isinstance(self._schemas, AvroSchema):
            yield self._decoded(messages, self._schemas)
            return
        with Pins() as pins:
            messages = pins.add(messages)  # Two passes share one read of Kafka.
            yield self._decoded(messages, _find_writers(messages, self._schemas))

    def _decoded(self, messages: DataFrame, writers: Writers) -> DataFrame:
        decode = partial(with_avro_texts, self._deployment, writers, self._is_framed)
        return with_texts(messages, decode, self._deployment)


def _read_schema(path: Path) -> AvroSchema:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_SCHEMA + 1)
        if len(content) > _LARGEST_SCHEMA:
            raise InputError(f"kafka.schema: {path} is over 10 MB")
        return AvroSchema.parse([json.loads(content)])
    except OSError as error:
        raise InputError(f"kafka.schema: cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"kafka.schema: {path} is not an Avro schema in JSON: {error}") from None


def _find_writers(messages: DataFrame, registry: Registry) -> Writers:
    frame = F.hex(F.substring("_message", 1, _FRAME))
    ids = messages.select(F.conv(frame, 16, 10).cast("long").alias("id"))
    # With a zero byte first, the frame's number is the id. A registry's ids have 31 bits.
    ids = ids.where((F.octet_length("_message") >= _FRAME) & (F.col("id") < 2**31))
    new = ids.where(~F.col("id").isin(list(registry.known))).groupBy("id").count()
    commonest = new.orderBy(F.desc("count"), "id").limit(MOST_NEW_IDS).collect()
    return {number: registry.find(number) for number, _ in commonest} | registry.known


def unknown_ids(reasons: pa.ChunkedArray, messages: pa.ChunkedArray) -> list[int]:
    """Returns the schema id of each message that was rejected because nobody has looked that id up."""
    unread = messages.filter(pc.starts_with(reasons, _NOT_LOOKED_UP))
    return [int.from_bytes(message[1:_FRAME]) for message in unread.to_pylist()]


class _RecordReader:
    def __init__(self, writers: Writers, is_framed: bool) -> None:
        self._writers = writers
        self._is_framed = is_framed
        self._decoders: dict[int, Decoder] = {}

    def read(self, message: bytes | None) -> tuple[object, str, str | None]:
        """Returns the message's record, its raw text, and why it cannot be read."""
        if not message:
            return None, "", EMPTY_MESSAGE
        try:
            record = self._record(message)
            return record, _to_json(record), None
        except UndecodableError as error:
            problem = str(error)
        except RecursionError:
            problem = "nested too deeply"
        return None, base64.b64encode(message).decode(), f"{problem} {IN_BASE64}"

    def _record(self, message: bytes) -> object:
        has_frame = len(message) >= _FRAME and message[0] == 0 and message[1] < 0x80
        if self._is_framed and not has_frame:
            raise UndecodableError("no zero byte and schema id at the start")
        number = 0 if isinstance(self._writers, AvroSchema) else int.from_bytes(message[1:_FRAME])
        decoder = self._decoders.get(number) or self._new_decoder(number)
        try:
            record = decoder.decode(message, _FRAME if self._is_framed else 0)
        except UndecodableError as error:
            problem = f"not Avro of {f'schema {number}' if number else 'the schema'}: {error}"
            if has_frame and not self._is_framed:
                with suppress(UndecodableError):
                    decoder.decode(message, _FRAME)
                    problem = "a schema id comes first, which needs `framing: confluent`"
            raise UndecodableError(problem) from None
        if type(record) is not dict:
            raise UndecodableError("not an Avro record")
        return record

    def _new_decoder(self, number: int) -> Decoder:
        schema = self._writers if isinstance(self._writers, AvroSchema) else self._writers.get(number)
        if not isinstance(schema, AvroSchema):
            raise UndecodableError(schema or _NOT_LOOKED_UP)
        self._decoders[number] = Decoder(schema)
        return self._decoders[number]


def with_avro_texts(
    deployment: Deployment, writers: Writers, is_framed: bool, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    reader = _RecordReader(writers, is_framed)
    for batch in batches:
        messages = batch["_message"].to_pylist()
        origins = batch.drop_columns("_message")
        for first, end in _parts(messages):
            records, raws, problems = zip(*map(reader.read, messages[first:end]), strict=True)
            texts, _ = field_texts(records, deployment)
            del texts["_problem"]
            columns = {"_raw": pa.array(raws, pa.string()), "_problem": pa.array(problems, pa.string())}
            columns |= {name: origins[name][first:end] for name in origins.column_names}
            yield pa.record_batch(columns | texts)


def _parts(messages: list[bytes | None]) -> Iterator[tuple[int, int]]:
    first = 0
    size = 0
    for end, message in enumerate(messages, start=1):
        size += len(message or b"")
        if size >= _BYTES_AT_ONCE or end - first == RECORDS_AT_ONCE or end == len(messages):
            yield first, end
            first = end
            size = 0
