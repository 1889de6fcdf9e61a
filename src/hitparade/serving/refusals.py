"""Says what a failure of Redis is, and what to do about it."""

import re

from redis import AuthenticationError, ResponseError
from redis.exceptions import ClusterDownError
from redis.sentinel import MasterNotFoundError, SlaveNotFoundError

from hitparade.core.errors import UnavailableError

# Inside a script or a transaction an error loses its class, so these go by the server's words.
_REFUSALS = {
    r"used memory > 'maxmemory'": (
        "is out of memory. Raise its `maxmemory`: a leaderboard is built as a second copy."
    ),
    r"against a read only|write flag on readonly replica": (
        "is a read-only replica. Give the primary in HITPARADE_REDIS_URL."
    ),
    r"no permissions to|ACL failure": (
        "denies this user: {cause}. Allow it with `ACL SETUSER`, or check HITPARADE_REDIS_URL."
    ),
    r"unknown command\W+eval": "has no scripts: {cause}. It must be 7.2 or later, with EVAL under that name.",
}


class RefusedError(UnavailableError):
    """Redis is up, and will not do what is needed."""


class NoRedisError(UnavailableError):
    """Redis does not answer."""


def _words(error: Exception) -> str:
    return str(error).split("caused error: ")[-1].partition(", with args beginning")[0]


def known_refusal(error: Exception) -> str | None:
    """Returns what to say of a refusal that has a remedy, with a place for `{cause}`."""
    found = (trouble for sign, trouble in _REFUSALS.items() if re.search(sign, _words(error), re.IGNORECASE))
    return next(found, None)


def explain(name: str, error: Exception) -> UnavailableError:
    """Words a failure for the user. `name` names the server, and begins the sentence."""
    if isinstance(error, MasterNotFoundError | SlaveNotFoundError):  # Their text may hold the password.
        return NoRedisError(
            f"{name} does not answer: no Sentinel names a primary. Check the Sentinels, their password "
            "and the master's name in HITPARADE_REDIS_URL."
        )
    cause = _words(error)[:200].rstrip(".")
    if isinstance(error, AuthenticationError):
        return RefusedError(f"{name} refuses the user or password: {cause}. Check HITPARADE_REDIS_URL.")
    if trouble := known_refusal(error):
        return RefusedError(f"{name} {trouble.format(cause=cause)}")
    if isinstance(error, ResponseError) and not isinstance(error, ClusterDownError):
        return RefusedError(f"{name} refused a command: {cause}.")
    return NoRedisError(f"{name} does not answer: {cause}. Run `hitparade up`, or check HITPARADE_REDIS_URL.")
