"""Defines the `news` section: which boards are watched, and who is told. It holds no secret."""
# ruff: noqa: RUF009

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import BeforeValidator

from hitparade.config.chart import Chart
from hitparade.config.document import YamlMapping, as_mapping
from hitparade.config.kafka import TopicName
from hitparade.config.markers import NO_REPEATS, NONE_IF_EMPTY, Keyword, ReadAs, matching, rule
from hitparade.config.model import ALL
from hitparade.config.popular import PUBLIC
from hitparade.config.section import Reading, ReadSoFar, Section, default, require_known
from hitparade.config.segments import as_published
from hitparade.config.values import (
    Boolean,
    Keyed,
    Listed,
    Text,
    TimeLength,
    count,
    name_from,
    name_unless_off,
    names_from,
    read_lifetime,
)
from hitparade.core.clock import MINUTE, Duration

NewsKind: TypeAlias = Literal["entered", "left", "leader", "closed"]

SECRET = "HITPARADE_WEBHOOK_SECRET"

_USUAL_TOP = 10
_URL = r"https?://(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[\da-fA-F:]+\])(?::(\d{1,5}))?(?:[/?][!-~]*)?"


def _read_url(text: str) -> str:
    """No message repeats the text, which may hold a password."""
    url = re.fullmatch(_URL, text, re.ASCII)
    if not url or int(url[1] or 0) > 65_535:
        raise ValueError("expected https://HOST/PATH, with no user or password")
    return text


def _refuse_secret(value: object) -> object:
    for key in as_mapping(value):
        if key == "secret":
            key.refuse(f"put the secret in {SECRET}, not in the file")
    return value


def _chart(info: Reading) -> Chart:
    chart: Chart = info.context["charts"][info.data["chart"]]
    return chart


_VARIABLE = matching(r"[A-Z_][A-Z0-9_]*", "expected the name of an environment variable, in capitals")


@dataclass(frozen=True)
class WebhookSettings(Section):
    url: Annotated[str, ReadAs(Text, _read_url)]
    """Each piece of news is posted to this URL."""
    secret_env: Annotated[Text, _VARIABLE] = SECRET
    """This environment variable holds the `whsec_` secret that signs the posts."""
    timeout: Annotated[TimeLength, rule(lambda time: time <= MINUTE, "at most 1m")] = default("15s")
    """The endpoint may take this long to answer, up to `1m`."""


@dataclass(frozen=True)
class Watch(Section):
    chart: Annotated[str, name_from("chart", lambda info: info.context["charts"])]
    """The boards are of this chart."""
    window: Annotated[str, name_from("window", lambda info: [w.name for w in _chart(info).windows])] = ""
    """The boards are of this window. The default is the chart's first."""
    each: Annotated[tuple[str, ...], names_from("dimension", lambda info: _chart(info).by)] = ()
    """Every value of these dimensions is watched, but not their `all`."""
    where: Keyed[Text, Annotated[Listed[Text], rule(bool, "list one value or more")]] = default({})
    """These values are watched, as in `{country: [us, jp]}`. A dimension that is left out is `all`."""
    top: Annotated[int, count(1000)] = 0
    """Items enter and leave this many ranks, and a closing lists as many. The default is 10."""
    tell: Annotated[Listed[Annotated[NewsKind, Keyword("kind of news")]], NO_REPEATS] = ()
    """These kinds of news are told. By default, it is all that the window has."""

    def covers(self, chart: str, window: str, dimensions: Mapping[str, str]) -> bool:
        return (chart, window) == (self.chart, self.window) and all(
            value != ALL if name in self.each else value in self.where.get(name, ())
            for name, value in dimensions.items()
        )

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "Watch":
        chart: Chart = earlier["charts"][self.chart]
        window = next(each for each in chart.windows if self.window in ("", each.name))
        length = chart.length(window)
        top = self.top or min(_USUAL_TOP, length)
        tell = self.tell or tuple(k for k in get_args(NewsKind) if k != "closed" or window.has_finals)
        if top > length:
            written["top"].refuse(f"these boards list only {length:,} items")
        if "closed" in tell and not window.has_finals:
            written["tell"].refuse(f"'{window.name}' never closes: only a calendar period or a season does")
        if "closed" in tell and top > (kept := earlier["batch"].snapshot_top or top):
            written.at("top").refuse(f"final boards keep only {kept:,} items: see `batch.snapshot_top`")
        return replace(self, window=window.name, where=self._values(written, earlier), top=top, tell=tell)

    def _values(self, written: YamlMapping, earlier: ReadSoFar) -> dict[str, tuple[str, ...]]:
        """Returns the values of every dimension but those of `each`, as the boards spell them."""
        chart: Chart = earlier["charts"][self.chart]
        if self.where:
            require_known(written["where"], chart.by)
        if both := [name for name in self.each if name in self.where]:
            written["where"].refuse(f"'{both[0]}' is under `each` too")
        values = {}
        for name in (name for name in chart.by if name not in self.each):
            kind = earlier["fields"][name].value_type
            values[name] = tuple(sorted({as_published(name, x, kind) for x in self.where.get(name, [ALL])}))
            if ALL in values[name] and name not in chart.rollup:
                written.refuse(f"{chart.name} has no rollup over {name}: list it under `each` or `where`")
        return values


@dataclass(frozen=True)
class NewsSettings(Section):
    watch: Annotated[Listed[Watch], rule(bool, "list one or more, each with a chart")]
    """These boards make news."""
    topic: TopicName | None = None
    """News goes to this Kafka topic, unless it is `off`. The default is `NAME.news`."""
    webhook: Annotated[WebhookSettings | None, BeforeValidator(_refuse_secret), NONE_IF_EMPTY] = None
    """News is also posted to an endpoint, signed as Standard Webhooks specifies."""
    settle_for: TimeLength = default("1m")
    """A change is told once it has held for this long."""
    keep: Annotated[Duration, ReadAs(Text, read_lifetime)] = default("7d")
    """The table `news` keeps delivered news this long."""
    receivers_see_all: Boolean = False
    """Says that whoever gets the news may see every item of a feed that is not public."""

    @property
    def destinations(self) -> list[str]:
        return [name for name, is_set in (("topic", self.topic), ("webhook", self.webhook)) if is_set]

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "NewsSettings":
        feed = earlier["service"].popular
        # The other charts rank the same items, so they would show them too.
        if feed and feed.permission != PUBLIC and not self.receivers_see_all:
            written.refuse(
                "the feed is not public, and news names items with no permission check. "
                "If whoever gets it may see them all, add `receivers_see_all: true`"
            )
        word = self.topic or ("off" if earlier["source"] and self.webhook else "on")
        topic = name_unless_off(word, f"{earlier['name']}.news")
        if topic and topic in (*earlier["kafka"].topics, earlier["kafka"].dead_letters):
            written.at("topic").refuse(f"'{topic}' holds events or dead letters: give news its own topic")
        return replace(self, topic=topic)
