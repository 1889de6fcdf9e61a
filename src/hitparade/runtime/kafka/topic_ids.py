"""Reads the ids of the stream's topics, for a caller that asks on every tick."""

from contextlib import suppress
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from hitparade.runtime.kafka.client import Broker, ids_of_topics


class TopicIds:
    """It keeps its connection, since signing in takes longer than the question."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._admin: Any = None

    def read(self) -> dict[str, str]:
        with suppress(KafkaError):
            if self._admin is None:
                options = self._broker.client_options(KafkaAdminClient, request_timeout_ms=5000)
                self._admin = KafkaAdminClient(**options)
            return ids_of_topics(self._admin, self._broker.settings.topics)
        self.close()
        return self._broker.topic_ids()  # The broker tries other servers, and explains a failure.

    def close(self) -> None:
        admin = self._admin
        self._admin = None
        if admin is not None:
            admin.close()
