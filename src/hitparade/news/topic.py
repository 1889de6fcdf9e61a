"""Sends news to a Kafka topic. A board's news has one key, so that it stays in order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hitparade.config.kafka import KafkaSettings
from hitparade.core.home import Home
from hitparade.news.message import News
from hitparade.runtime.kafka import Broker


def produce_news(home: Home, kafka: KafkaSettings, topic: str, news: Sequence[News]) -> Iterator[News]:
    """Makes the topic if it is missing. Yields the last piece, once Kafka has them all."""
    broker = Broker(home.kafka, replace(kafka, topics=(topic,)))
    broker.ensure_topics()
    if news:
        with broker.producer() as send:
            send((each.board, each.body().encode()) for each in news)
        yield news[-1]
