"""Defines the JSON bodies of the routes. The OpenAPI document is made from these types.

A docstring here is shown in the API's reference. Replies are TypedDicts, since a deployment adds members of
its own to some. The leaderboard and counter routes also reply with the client's results.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, TypedDict, cast, get_args

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from hitparade.health.record import HealthRecord
from hitparade.lake.moderation import ERASE, ERASED, FIELDS
from hitparade.serving.board import Layer
from hitparade.serving.board_version import Movement
from hitparade.serving.condition import Condition
from hitparade.serving.finals.tenure import PeriodMovement

Schema: TypeAlias = dict[str, Any]

Digits: TypeAlias = Annotated[Raw, Meta(extra_json_schema={"type": "number"})]
"""This is a number that is sent as the text in which it is stored, so it loses no digit."""

EpochSeconds: TypeAlias = Annotated[Decimal, Meta(description="Epoch seconds")]

_Layer: TypeAlias = Annotated[str, Meta(extra_json_schema={"enum": list(get_args(Layer))})]
_Ids: TypeAlias = Annotated[
    str | int | list[str | int], Meta(description="Give one of item_id, event_id and user_id")
]


class _OwnMembers(TypedDict):
    pass


def own_members(members: Mapping[str, object]) -> _OwnMembers:
    """Lets a body take members whose names only the deployment knows, such as its dimensions."""
    return cast(_OwnMembers, members)


class CatalogMembers(TypedDict, total=False):
    name: str
    attributes: Annotated[Mapping[str, Any], Meta(description="Those that the chart's `show` names")]


class TenureMembers(TypedDict, total=False):
    period_movement: PeriodMovement | None
    last_period_rank: int | None
    peak_rank: int | None
    periods_on_chart: int | None


class PeriodMembers(TypedDict, total=False):
    period: str | None


class CountMembers(TypedDict, total=False):
    count_24h: Digits | None


class ItemBody(CatalogMembers):
    rank: int
    item_id: str
    score: Digits


class EntryBody(ItemBody, CountMembers, TenureMembers):
    movement: Movement | None
    previous_rank: int | None


class StampMembers(TypedDict):
    generated_at: EpochSeconds
    as_of: EpochSeconds
    layer: _Layer
    stale: bool


class SegmentMembers(TypedDict):
    chart: str
    window: str


class BoardUpdateBody(SegmentMembers, StampMembers, PeriodMembers):
    version: str
    is_final: bool
    approximate: bool
    max_error: Digits | None
    compared_with: Annotated[Digits, Meta(description="Epoch seconds")] | None
    total: int
    top: list[EntryBody]


class BoardBody(BoardUpdateBody):
    next_cursor: str | None


class PopularUpdateBody(StampMembers):
    scope: str
    window: str
    approximate: bool
    top: list[ItemBody]


class PopularBody(PopularUpdateBody):
    next_cursor: str | None


class LinkRequestBody(Struct, forbid_unknown_fields=True):
    viewer: str | int
    scope: str | int
    seconds: Annotated[int, Meta(ge=1, le=3600, description="How long the link works")] = 900


class LinkBody(TypedDict):
    link: Annotated[str, Meta(description="A path, to put after the service's address")]
    token: str
    expires_at: int


class RankBody(SegmentMembers, TenureMembers):
    rank: int
    score: Digits
    movement: Movement | None
    previous_rank: int | None
    stale: bool


class RanksBody(TypedDict):
    item_id: str
    ranks: list[RankBody]


class StandingBody(SegmentMembers, CatalogMembers, TenureMembers):
    """An item that is not on the board has a null rank. A sum below zero has a score and no rank."""

    item_id: str
    rank: int | None
    from_rank: Annotated[int, Meta(description="A page from here begins with the item")] | None
    score: Digits | None
    total: int
    percentile: Annotated[float, Meta(description="Only on a chart that keeps every item")] | None
    stale: bool


class PeriodBody(TypedDict):
    name: str
    first_day: str
    last_day: str | None
    start: EpochSeconds
    end: EpochSeconds | None
    is_current: bool
    has_final: bool
    has_every_item: bool


class PeriodsBody(SegmentMembers):
    periods: list[PeriodBody]
    complete: Annotated[bool, Meta(description="It is false if the lake or Redis has not answered")]


class RankPointBody(TypedDict):
    as_of: EpochSeconds
    rank: int | None
    score: Decimal | None


class RankHistoryBody(SegmentMembers):
    item_id: str
    peak_rank: int | None
    points: list[RankPointBody]


class WindowBody(TypedDict):
    name: str
    kind: str
    length: int


class AttributeBody(TypedDict):
    name: str
    type: str


class ChartBody(TypedDict):
    name: str
    measure: str
    by: Sequence[str]
    rollup: Sequence[str]
    windows: list[WindowBody]
    every_item: bool
    show: list[AttributeBody]


class PicturesBody(TypedDict):
    attribute: str
    origins: Sequence[str]


class PageMembers(TypedDict):
    title: str
    tick_seconds: int
    charts: list[ChartBody]
    pictures: PicturesBody | None


class ManifestBody(PageMembers):
    name: str
    has_feed: bool


class FeedManifestBody(PageMembers):
    """The last two members are those of the member's link, if the request has one."""

    window: str
    scope: str | None
    expires_at: int | None


class ConditionBody(TypedDict):
    condition: Condition
    since: Annotated[Decimal, Meta(description="The last publication, in epoch seconds")] | None


class StatusBody(HealthRecord, ConditionBody):
    title: str
    reads_kafka: bool
    has_lake: bool


class DimensionsBody(TypedDict):
    chart: str
    dimensions: dict[str, list[str]]
    truncated: bool


class CounterOrErrorBody(TypedDict):
    """A counter that is hidden or has overflowed has only its `id`, a null `value` and an `error`."""

    id: str
    value: int | None
    as_of: NotRequired[EpochSeconds]
    stale: NotRequired[bool]
    source: NotRequired[str]
    error: NotRequired[str]


class CountersBody(TypedDict):
    counters: list[CounterOrErrorBody]


class CounterPointBody(TypedDict):
    hour: EpochSeconds
    value: int
    change: int


class CounterHistoryBody(TypedDict):
    id: str
    points: list[CounterPointBody]


class AcceptedBody(TypedDict):
    event_id: str


class CountedBody(AcceptedBody, CounterOrErrorBody):
    pass


class ScoredBody(AcceptedBody):
    rank: int
    exact: bool
    score: Decimal
    total: int
    percentile: float
    season: str | None
    as_of: EpochSeconds
    stale: bool
    attributes: NotRequired[Mapping[str, Any]]


class RefusedBody(TypedDict):
    index: int
    field: str | None
    reason: str


class BatchAcceptedBody(TypedDict):
    accepted: int
    event_ids: list[str | None]
    refused: list[RefusedBody]


class DecisionBody(Struct, forbid_unknown_fields=True):
    action: Annotated[str, Meta(extra_json_schema={"enum": list(FIELDS)})]
    who: str
    why: str
    item_id: _Ids | UnsetType = UNSET
    event_id: _Ids | UnsetType = UNSET
    user_id: _Ids | UnsetType = UNSET


class DecidedBody(TypedDict):
    decision: int


class PastDecisionBody(DecidedBody):
    decided_at: EpochSeconds
    action: Annotated[str, Meta(extra_json_schema={"enum": [*FIELDS, ERASE, ERASED]})]
    field: str
    id: str
    who: str
    why: str


class DecisionsBody(TypedDict):
    decisions: list[PastDecisionBody]


class ReasonBody(TypedDict):
    reason: str
    count: int
    first_arrival: EpochSeconds
    last_arrival: EpochSeconds
    example: str
    example_source: str
    example_offset: int


class RejectsBody(TypedDict):
    reasons: list[ReasonBody]


class HeldEventBody(TypedDict):
    """It also has the event's other fields."""

    event_id: str
    ts: EpochSeconds


class HeldBody(TypedDict):
    total: int
    events: list[HeldEventBody]


class ServerMembers(TypedDict, total=False):
    redis: bool
    kafka: bool


class HealthBody(ServerMembers):
    status: Literal["ok"]


class DetailMembers(ServerMembers, total=False):
    valid: list[str]
    refused: list[RefusedBody]


class ErrorBody(DetailMembers):
    error: str
    field: str | None
