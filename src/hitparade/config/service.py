"""Defines the `service` section."""
# ruff: noqa: RUF009

from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator

from hitparade.config.document import YamlMapping
from hitparade.config.markers import NONE_IF_EMPTY, Keyword, ReadAs, matching, rule
from hitparade.config.popular import Permission, PopularSettings
from hitparade.config.section import Reading, ReadSoFar, Section, default
from hitparade.config.values import Boolean, Listed, Text, TimeLength, count, name_from
from hitparade.core.clock import HOUR, MINUTE

ProducerName: TypeAlias = Literal["kafka-python", "confluent"]

_IN_BYTES = AfterValidator(lambda megabytes: megabytes * 10**6)
_EVENT_TYPES = ReadAs(Listed[Text], lambda types: frozenset(map(str.lower, types)))
_WITHIN_AN_HOUR = rule(
    lambda life: life <= HOUR, "at most 1h: Redis keeps a copy of each board that is being paged"
)
_WITHIN_A_MINUTE = rule(lambda wait: wait <= MINUTE, "at most 1m: proxies give up on a slower answer")
# The page writes an origin into its content security policy, so nothing but a host and a port may be in it.
_ORIGIN = matching(
    r"https?://[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?(:[0-9]{1,5})?/?",
    "expected an origin with no path, such as https://images.example.com",
)


def _shown(info: Reading) -> list[str]:
    return list(dict.fromkeys(name for chart in info.context["charts"].values() for name in chart.show))


@dataclass(frozen=True)
class Pictures(Section):
    attribute: Annotated[str, name_from("attribute under a chart's `show`", _shown)]
    """This attribute holds the address of an item's picture."""
    origins: Listed[Annotated[Text, _ORIGIN]]
    """The page loads pictures only from these, such as `https://images.example.com`."""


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
    longest_wait: Annotated[TimeLength, _WITHIN_A_MINUTE] = default("10s")
    """A write with `wait=true` waits this long for its effect, up to `1m`."""
    subscribers: Annotated[int, count(10**6, 0)] = 10_000
    """A worker sends updates to this many subscribers at most."""
    pictures: Annotated[Pictures | None, NONE_IF_EMPTY] = None
    """Has the page show a picture of each item."""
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
