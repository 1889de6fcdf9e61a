"""Gives two Kafka clients one interface. Only opening and closing a producer may block."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import Any, Protocol, TypeAlias

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from hitparade.config.service import ProducerName
from hitparade.runtime.kafka import Broker

Position: TypeAlias = tuple[int, int]
"""Holds a message's partition and offset."""

Done: TypeAlias = Callable[[Position | Exception], None]
"""This is called once for each message, from any thread."""

# These end before a request's deadline, so that what was refused is not delivered long after.
_DELIVERY_MS = 3500
_REQUEST_MS = 3000
_BATCH_BYTES = 256 * 1024


class TooLargeError(Exception):
    """The topic's own limit is lower than ours."""


class Producer(Protocol):
    def send(self, key: bytes, value: bytes, done: Done) -> None: ...

    def close(self) -> None: ...


def open_producer(name: ProducerName, broker: Broker) -> Producer:
    broker.ensure_topics()
    return _Confluent(broker) if name == "confluent" else _KafkaPython(broker)


class _KafkaPython:
    def __init__(self, broker: Broker) -> None:
        self._topic = broker.settings.topics[0]
        options = broker.client_options(
            KafkaProducer,
            batch_size=_BATCH_BYTES,
            delivery_timeout_ms=_DELIVERY_MS,
            request_timeout_ms=_REQUEST_MS,
            reconnect_backoff_max_ms=500,
            max_block_ms=_REQUEST_MS,
            metrics_enabled=False,
        )
        # A 202 rests on the acks. With idempotence, one refused message fails all later ones; and every
        # event has an id by now, so a second delivery counts once.
        self._producer = KafkaProducer(**options | {"acks": -1, "enable_idempotence": False})
        try:
            self._producer.partitions_for(self._topic)
        except KafkaError:
            self.close()
            raise
        self._producer.config["max_block_ms"] = 10  # from now on it is called by the event loop

    def send(self, key: bytes, value: bytes, done: Done) -> None:
        def failed(error: Exception) -> None:
            done(TooLargeError() if isinstance(error, MessageSizeTooLargeError) else error)

        try:
            sent = self._producer.send(self._topic, value, key)
            sent.add_callback(lambda record: done((record.partition, record.offset))).add_errback(failed)
        except (KafkaError, ValueError) as error:
            failed(error)

    def close(self) -> None:
        # It stays open if its flush times out, so it is given until its messages have expired.
        for seconds in (1, _DELIVERY_MS / 1000):
            with suppress(KafkaError):
                self._producer.close(timeout=seconds)
                return


class _Confluent:
    def __init__(self, broker: Broker) -> None:
        import confluent_kafka

        self._topic = broker.settings.topics[0]
        self._library = confluent_kafka
        self._closing = Event()
        options = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # Java and kafka-python use it, so an item keeps its partition
            "linger.ms": 0.5,
            "batch.size": _BATCH_BYTES,
            "message.timeout.ms": _DELIVERY_MS,
            "message.max.bytes": 1 << 20,
            "reconnect.backoff.max.ms": 500,
            "queue.buffering.max.messages": 0,  # the outbox sets the bound
            "log_level": 0,
        }
        self._producer = confluent_kafka.Producer(options | broker.confluent_options())
        self._producer.list_topics(self._topic, _REQUEST_MS / 1000)
        self._polling = Thread(target=self._poll, daemon=True)
        self._polling.start()

    def send(self, key: bytes, value: bytes, done: Done) -> None:
        def delivered(error: Any, message: Any) -> None:
            done(self._error(error) if error else (message.partition(), message.offset()))

        try:
            self._producer.produce(self._topic, value, key, on_delivery=delivered)
        except BufferError as error:
            done(error)
        except self._library.KafkaException as error:
            done(self._error(error.args[0]))

    def close(self) -> None:
        self._closing.set()
        self._polling.join()
        self._producer.flush(1)
        self._producer.purge()
        self._producer.flush(0)

    def _poll(self) -> None:
        while not self._closing.is_set():
            with suppress(self._library.KafkaException):  # a fatal one also fails the messages
                self._producer.poll(0.2)

    def _error(self, error: Any) -> Exception:
        is_too_large = error.code() == self._library.KafkaError.MSG_SIZE_TOO_LARGE
        return TooLargeError() if is_too_large else OSError(error.str())
