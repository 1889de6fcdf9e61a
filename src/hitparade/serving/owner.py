"""Records which lake publishes a deployment's boards to this Redis, and checks that the clocks agree."""

from typing import Any, NamedTuple

from hitparade.core.clock import MINUTE, SECOND, format_duration, now
from hitparade.core.errors import HitparadeError, InputError
from hitparade.serving.board import LAYERS, Stamp
from hitparade.serving.keys import Keys

_MOST_DISAGREEMENT = MINUTE


class Owner(NamedTuple):
    id: str
    location: str


def read_owner(client: Any, keys: Keys) -> Owner | None:
    fields = client.hgetall(keys.owner)
    return Owner(fields["id"], fields.get("location", "")) if "id" in fields else None


def set_owner(client: Any, keys: Keys, lake: Owner) -> None:
    client.hset(keys.owner, mapping=lake._asdict())


def claim_redis(client: Any, keys: Keys, lake: Owner) -> None:
    """The first lake to ask gets a Redis that is new or was emptied."""
    # It looks first, since a full Redis refuses even a write that would change nothing.
    if not read_owner(client, keys) and client.hsetnx(keys.owner, "id", lake.id):
        set_owner(client, keys, lake)
    elif (owner := read_owner(client, keys)) and owner.id != lake.id:
        raise other_lake(keys, owner.location, lake.location)


def other_lake(keys: Keys, theirs: str | None, ours: str) -> InputError:
    if theirs == ours:
        found = f"an earlier lake at {ours}, not the one that is there now"
    else:
        other = f"the lake at {theirs}" if theirs else "another lake"
        found = f"{other}, and this command's is {ours}"
    return InputError(
        f"Redis has the boards of {keys.deployment} from {found}. Check HITPARADE_LAKE and "
        "HITPARADE_REDIS_URL. To replace those boards, run `hitparade batch hourly --take-over`."
    )


def published_stamps(client: Any, keys: Keys) -> list[Stamp]:
    """Returns the stamps of the manifest and of the last publication of each layer."""
    names = keys.manifest, *map(keys.last_publication, LAYERS)
    return [Stamp.from_fields(fields) for fields in map(client.hgetall, names) if "version" in fields]


def forget_publications_ahead(client: Any, keys: Keys) -> None:
    """Deletes the records of a fast clock, which would stop the one job that can replace them."""
    for name in map(keys.last_publication, LAYERS):
        if (fields := client.hgetall(name)) and Stamp.from_fields(fields).as_of > now():
            client.delete(name)


def generation_of(stamp: Stamp) -> int:
    """Returns the number of the definition behind the stamp. A later one has a greater number."""
    return int(stamp.version.partition("-")[0])


def require_clock(client: Any) -> None:
    """Redis is the one server that every job sees, so its clock is the one that they must share."""
    asked = now()
    seconds, microseconds = client.time()
    theirs = seconds * SECOND + microseconds
    # Redis read its clock at some moment of the round trip.
    for gap, side in ((asked - theirs, "ahead of"), (theirs - now(), "behind")):
        if gap > _MOST_DISAGREEMENT:
            raise HitparadeError(
                f"This machine's clock is {format_duration(gap)} {side} Redis's. "
                "Set the one that is wrong, and run the command again."
            )
