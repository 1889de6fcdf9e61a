"""Defines the `service` section."""
# ruff: noqa: RUF009

from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator

from hitparade.config.document import YamlMapping
from hitparade.config.markers import NONE_IF_EMPTY, Keyword, ReadAs, rule
from hitparade.config.popular import Permission, PopularSettings
from hitparade.config.section import ReadSoFar, Section, default
from hitparade.config.values import Boolean, Listed, Text, TimeLength, count
from hitparade.core.clock import HOUR

ProducerName: TypeAlias = Literal["kafka-python", "confluent"]

_IN_BYTES = AfterValidator(lambda megabytes: megabytes * 10**6)
_EVENT_TYPES = ReadAs(Listed[Text], lambda types: frozenset(map(str.lower, types)))
_WITHIN_AN_HOUR = rule(
    lambda life: life <= HOUR, "at most 1h: Redis keeps a copy of each board that is being paged"
)


@dataclass(frozen=True)
class ServiceSettings(Section):
    # The file gives `buffer` and `memory` in megabytes, and the attributes hold bytes.
    title: Text = ""
    """The charts page has this title. The default is the deployment's name."""
    private: Boolean | None = None
    """If true, reads need a token. By default, the tokens and the feed decide."""
    no_wait: Annotated[frozenset[str], _EVENT_TYPES] = frozenset()
    """These event types are acknowledged before Kafka has them."""
    producer: Annotated[ProducerName, Keyword("producer")] = "kafka-python"
    """This library sends events to Kafka."""
    buffer: Annotated[int, count(10_000), _IN_BYTES] = default(32, key="buffer_mb")
    """A worker may have this many megabytes of events on their way to Kafka."""
    memory: Annotated[int, count(100_000), _IN_BYTES] = default(256, key="memory_mb")
    """A worker remembers this many megabytes of boards and pages."""
    cursor_life: Annotated[TimeLength, _WITHIN_AN_HOUR] = default("3m")
    """A page's cursor works for this long, up to `1h`."""
    popular: Annotated[PopularSettings | None, NONE_IF_EMPTY] = None
    """Sets up the feed at `/v1/popular`."""

    @property
    def check(self) -> Permission | None:
        permission = self.popular.permission if self.popular else None
        return permission if isinstance(permission, Permission) else None

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "ServiceSettings":
        if self.private is False and self.check:
            written["private"].refuse("with a permission check, public routes would show what it withholds")
        return replace(self, title=self.title or earlier["name"])
