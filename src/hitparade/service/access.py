"""Who may call what."""

import hashlib
import hmac
import os
from ipaddress import ip_address
from typing import Literal, TypeAlias
from urllib.parse import urlsplit

from starlette.requests import Request

from hitparade.config.model import Deployment
from hitparade.errors import InputError
from hitparade.service.replies import RefusalError

Role: TypeAlias = Literal["read", "write", "admin"]

_ROLES: tuple[Role, ...] = ("read", "write", "admin")


def variable(role: Role) -> str:
    return f"HITPARADE_{role.upper()}_TOKEN"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    """It keeps digests: they have one length to compare, and no trace or dump can show a token."""

    def __init__(self, deployment: Deployment) -> None:
        tokens = {role: os.environ.get(variable(role), "").strip() for role in _ROLES}
        self._digests = {role: _digest(os.fsencode(token)) for role, token in tokens.items() if token}
        self.is_private = deployment.service.private
        if self.is_private and not self.has("read"):
            raise InputError(f"{deployment.name} is private: set {variable('read')}")

    def has(self, role: Role) -> bool:
        return role in self._digests

    def is_open(self, role: Role) -> bool:
        return not self.is_private if role == "read" else role == "write" and not self.has(role)

    def require(self, role: Role, request: Request) -> None:
        if self.is_open(role):
            if role == "write" and _is_from_another_site(request):
                raise RefusalError(403, f"a page of another site may write only if {variable(role)} is set")
            return
        if not self.has(role):
            raise RefusalError(403, f"this route is closed until {variable(role)} is set")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = _digest(token.strip().encode("latin-1") if scheme.lower() == "bearer" else b"")
        roles = [each for each, digest in self._digests.items() if hmac.compare_digest(given, digest)]
        if role not in roles:
            message = f"this route needs the {role} token, as `Authorization: Bearer TOKEN`"
            raise RefusalError(403 if roles else 401, message)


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
