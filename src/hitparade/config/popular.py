"""Defines `service.popular`: which board `/v1/popular` reads, and who says what a viewer may see."""
# ruff: noqa: RUF009

from dataclasses import dataclass, replace
from typing import Annotated, Final, Literal

from hitparade.config.document import YamlMapping
from hitparade.config.markers import ReadAs, choose, matching, or_word, rule
from hitparade.config.section import Reading, ReadSoFar, Section, default, one_of
from hitparade.config.values import Text, TimeLength, name_from
from hitparade.core.clock import MINUTE

PUBLIC: Final = "public"
"""This permission shows every item to every viewer."""

_WITHIN_A_MINUTE = rule(lambda timeout: timeout <= MINUTE, "at most 1m: a viewer is waiting")


def _read_public(word: str) -> str:
    if word != PUBLIC:
        raise ValueError("expected `public`, or a check such as {url: https://HOST/PATH}")
    return PUBLIC


def _read_chart(name: str, info: Reading) -> str:
    scoped = [chart.name for chart in info.context["charts"].values() if len(chart.by) == 1]
    if not scoped:
        raise ValueError("it needs a chart with exactly one dimension, the scope")
    return choose("chart with one dimension", name, scoped)


def _window_names(info: Reading) -> list[str]:
    return [window.name for window in info.context["charts"][info.data["chart"]].windows]


@dataclass(frozen=True)
class Permission(Section):
    """A permission check has either a `url` or a `callable`."""

    url: Annotated[Text, matching(r"https?://[^\s/?#]+\S*", "expected https://HOST/PATH")] | None = None
    """This URL is asked which items a viewer may see."""
    callable: Annotated[Text, matching(r"\w+(\.\w+)*:\w+", "expected package.module:function")] | None = None
    """This `package.module:function` is asked which items a viewer may see."""
    timeout: Annotated[TimeLength, _WITHIN_A_MINUTE] = default("2s")
    """The check may take this long, up to `1m`."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "Permission":
        one_of(written, ("url", "callable"))
        return self


@dataclass(frozen=True)
class PopularSettings(Section):
    chart: Annotated[str, ReadAs(Text, _read_chart)]
    """The feed reads this chart, whose one dimension is the scope."""
    window: Annotated[str, name_from("window", _window_names)] = ""
    """The feed reads this window. The default is the chart's first."""
    permission: Annotated[
        Permission | Literal["public"] | None, or_word(Permission, _read_public, {"const": PUBLIC})
    ] = None
    """This is `public`, or a check of what a viewer may see. Only a trial can do without it."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "PopularSettings":
        return replace(self, window=self.window or earlier["charts"][self.chart].windows[0].name)
