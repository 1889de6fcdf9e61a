"""The `service` section."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from hitparade.config.node import Node
from hitparade.config.popular import Permission, PopularSettings, read_popular
from hitparade.core.clock import HOUR, Duration

ProducerName: TypeAlias = Literal["kafka-python", "confluent"]

_PRODUCERS: tuple[ProducerName, ...] = ("kafka-python", "confluent")


@dataclass(frozen=True)
class ServiceSettings:
    title: str
    private: bool | None
    """None leaves it to the tokens and the feed."""
    no_wait: frozenset[str]
    """The event types that are acknowledged before Kafka has them."""
    producer: ProducerName
    buffer: int
    """Bytes of events that a worker may have on their way to Kafka."""
    memory: int
    """Bytes of boards that a worker remembers."""
    cursor_life: Duration
    popular: PopularSettings | None

    @property
    def check(self) -> Permission | None:
        permission = self.popular.permission if self.popular else None
        return permission if isinstance(permission, Permission) else None


def read_service(node: Node, name: str, scoped: Mapping[str, list[str]]) -> ServiceSettings:
    section = node.section(
        ("title", "private", "no_wait", "producer", "buffer_mb", "memory_mb", "cursor_life", "popular")
    )
    if (cursor_life := section.get("cursor_life", "3m").duration()) > HOUR:
        section["cursor_life"].refuse("at most 1h: Redis keeps a copy of each board that is being paged")
    popular = read_popular(section.get("popular"), scoped)
    private = section["private"].boolean() if "private" in section else None
    if private is False and popular and isinstance(popular.permission, Permission):
        section["private"].refuse("with a permission check, public routes would show what it withholds")
    return ServiceSettings(
        title=section.get("title", name).text(),
        private=private,
        no_wait=frozenset(item.text().lower() for item in section.get("no_wait").items()),
        producer=section.get("producer", "kafka-python").choice("producer", _PRODUCERS),
        buffer=section.get("buffer_mb", "32").count(10_000) * 10**6,
        memory=section.get("memory_mb", "256").count(100_000) * 10**6,
        cursor_life=cursor_life,
        popular=popular,
    )
