"""Decides who may call a route, from the tokens that are set and the one that a request carries."""

import hashlib
import hmac
import os
from ipaddress import ip_address
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from starlette.requests import Request

from hitparade.core.environment import secret
from hitparade.service.member_links import MemberLinks, bearer_token
from hitparade.service.replies import RefusalError

Role: TypeAlias = Literal["read", "write", "admin", "feed"]

ROLES: tuple[Role, ...] = ("read", "write", "admin", "feed")


def variable(role: Role) -> str:
    return f"HITPARADE_{role.upper()}_TOKEN"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Tokens:
    """Holds the tokens' digests, which have one length to compare and show no token in a trace or dump."""

    def __init__(self) -> None:
        tokens = {role: secret(variable(role)).strip() for role in ROLES}
        self._digests = {role: _digest(os.fsencode(token)) for role, token in tokens.items() if token}

    def has(self, role: Role) -> bool:
        return role in self._digests

    def is_shared(self, role: Role) -> bool:
        """Returns whether another role has the same token."""
        return list(self._digests.values()).count(self._digests.get(role, b"")) > 1

    def key_of(self, role: Role) -> bytes | None:
        return self._digests.get(role)

    def roles_of(self, request: Request) -> list[Role]:
        given = _digest(bearer_token(request).encode("latin-1"))
        return [role for role, digest in self._digests.items() if hmac.compare_digest(given, digest)]


class Access:
    """A token that is set is always needed. Without one, its routes are either open to all or closed."""

    def __init__(self, tokens: Tokens, name: str, *, is_private: bool, is_trial: bool) -> None:
        may_be_open: dict[Role, bool] = {"read": not is_private, "feed": not is_private, "write": is_trial}
        self._tokens = tokens
        self._open = {role for role, may in may_be_open.items() if may and not tokens.has(role)}
        # Anyone may make a link to an open feed, and no link may open one that is closed.
        key = tokens.key_of("feed") or (b"open" if self.is_open("feed") else os.urandom(32))
        self.links = MemberLinks(key, name)

    def is_open(self, role: Role) -> bool:
        return role in self._open

    def refusal(self, role: Role, request: Request) -> RefusalError | None:
        if role in self._open:
            if role == "write" and _is_from_another_site(request):
                return RefusalError(403, f"a page of another site may write only if {variable(role)} is set")
            return None
        if not self._tokens.has(role):
            trial = ", or the service is started with --open for a trial" if role == "write" else ""
            return RefusalError(403, f"this route is closed until {variable(role)} is set{trial}")
        if role in (roles := self._tokens.roles_of(request)):
            return None
        message = f"this route needs the {role} token, as `Authorization: Bearer TOKEN`"
        return RefusalError(403 if roles else 401, message)


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()


def _is_from_another_site(request: Request) -> bool:
    """A browser lets any page post to loopback, and says which page it was."""
    if (origin := request.headers.get("origin")) is None:
        return False
    try:
        page = urlsplit(origin)
    except ValueError:
        return True
    return page.netloc != request.headers.get("host") or not is_loopback(page.hostname)
