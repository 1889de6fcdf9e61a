"""Reads the URL of a Redis server, of a Cluster with several addresses, or of Sentinels."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from redis.connection import parse_url

from hitparade.core.errors import InputError

_SENTINEL = "+sentinel"
_SENTINEL_PORT = 26379


class Sentinels(NamedTuple):
    addresses: list[tuple[str, int]]
    service: str
    own_options: dict[str, Any]
    """These are for the connections to the Sentinels themselves."""
    server_options: dict[str, Any]


def without_password(url: str) -> str:
    without_query = re.sub(r"(?<=password=)[^&]*", "***", url)
    return re.sub(r"^((?:[^:/]+://)?+[^:/@]*):.*@", r"\1:***@", without_query)


def server_urls(url: str) -> list[str]:
    """Returns a URL for each address that it lists, and refuses one that cannot be read."""
    scheme, _, rest = url.partition("://")
    hosts = re.split(r"[/?]", rest)[0].rpartition("@")[2].split(",")
    try:
        urls = [with_address(url, host) for host in hosts]
        for each in urls:
            parse_url(each.replace(_SENTINEL, "", 1) if scheme.endswith(_SENTINEL) else each)  # type: ignore[no-untyped-call]
    except ValueError:
        raise _unreadable(url, "redis://127.0.0.1:6379") from None
    return urls


def with_address(url: str, address: str) -> str:
    """Puts one host and port in place of those that the URL has."""
    return re.sub(r"^([^:/]+://(?:[^/?]*@)?)[^/?]*", lambda found: found[1] + address, url)


def read_sentinels(url: str) -> Sentinels | None:
    """Returns None if the URL is not of Sentinels."""
    if not url.partition("://")[0].endswith(_SENTINEL):
        return None
    servers = list(map(urlsplit, server_urls(url)))
    if not (path := re.fullmatch(r"/([^/]+)(/\d+)?/?", servers[0].path)):
        raise _unreadable(url, "redis+sentinel://HOST:26379,HOST:26379/MASTER_NAME")
    plain = servers[0]._replace(scheme=servers[0].scheme.removesuffix(_SENTINEL), path=path[2] or "")
    options = parse_url(plain.geturl())  # type: ignore[no-untyped-call]
    if options.pop("connection_class", None):
        options["ssl"] = True
    own = {name: value for name, value in options.items() if name.startswith("ssl")}
    own |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    addresses = [(each.hostname or "localhost", each.port or _SENTINEL_PORT) for each in servers]
    others = {name: value for name, value in options.items() if name not in ("host", "port")}
    return Sentinels(addresses, unquote(path[1]), own, others)


def require_readable_url(url: str) -> None:
    if read_sentinels(url) is None:
        server_urls(url)


def _unreadable(url: str, example: str) -> InputError:
    return InputError(f"HITPARADE_REDIS_URL is '{without_password(url)}', not a URL such as {example}")
