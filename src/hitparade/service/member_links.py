"""Signs and reads the links that open the feed for one viewer and one scope.

A link is signed with the feed token, so every worker on every host can check it, and nothing is stored.
"""

import hashlib
from typing import NamedTuple

from itsdangerous import BadData, URLSafeSerializer
from starlette.requests import Request

from hitparade.core.clock import SECOND, now
from hitparade.service.replies import RefusalError


class Member(NamedTuple):
    viewer: str
    scope: str
    expires_at: int
    """This is in epoch seconds."""

    def require_unexpired(self) -> None:
        if now() >= self.expires_at * SECOND:
            raise RefusalError(401, "this link has expired")


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class MemberLinks:
    def __init__(self, key: bytes, deployment_name: str) -> None:
        signing = {"digest_method": hashlib.sha256, "key_derivation": "hmac"}
        self._signer = URLSafeSerializer(key, f"feed link of {deployment_name}", signer_kwargs=signing)

    def sign(self, member: Member) -> str:
        return self._signer.dumps(member)

    def carried_by(self, request: Request) -> Member | None:
        """Returns the member whose link the request has, even if it has expired."""
        try:
            return Member(*self._signer.loads(bearer_token(request)))
        except BadData:
            return None
