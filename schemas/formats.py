"""Numbers the formats of everything stored. A release reads its own formats and all earlier ones."""

from hitparade.core.errors import HitparadeError

TABLE_FORMAT = 1
CHECKPOINT_FORMAT = 1
REDIS_FORMAT = 1


def require_readable(what: str, found: str | int | None, supported: int) -> None:
    if not str(found).isdecimal():
        raise HitparadeError(f"{what} has no format version: it was not made by hitparade")
    if int(str(found)) > supported:
        raise HitparadeError(
            f"{what} has format version {found}, and this release reads up to {supported}. Upgrade hitparade."
        )
