"""Posts news to an endpoint, as https://www.standardwebhooks.com specifies."""

import base64
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import httpx
from standardwebhooks import Webhook

from hitparade.config.news import WebhookSettings
from hitparade.core.clock import SECOND
from hitparade.core.environment import secret
from hitparade.core.errors import InputError, UnavailableError
from hitparade.news.message import News

_PREFIX = "whsec_"
_FEWEST_BYTES = 24
_LONGEST_PAUSE_S = 3600


class EndpointError(UnavailableError):
    def __init__(self, problem: str, pause_s: float = 0) -> None:
        """The message leaves out the URL, whose path may hold a token."""
        super().__init__(f"The endpoint {problem}.")
        self.pause_s = pause_s


def read_signers(settings: WebhookSettings) -> list[Webhook]:
    """While a secret is being replaced, the variable holds both, with a space between."""
    if not (secrets := secret(settings.secret_env).split()):
        raise InputError(f"news.webhook signs its posts, and {settings.secret_env} is not set.")
    if not all(map(_is_sound, secrets)):
        raise InputError(
            f"{settings.secret_env} must be {_PREFIX} and {_FEWEST_BYTES} or more random bytes in base64. "
            f"`echo {_PREFIX}$(openssl rand -base64 32)` makes one."
        )
    return list(map(Webhook, secrets))


def _is_sound(given: str) -> bool:
    """The library takes any text, and skips what is not base64."""
    text = given.removeprefix(_PREFIX)
    with suppress(ValueError):
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
        return text != given and len(key) >= _FEWEST_BYTES
    return False


def post_news(settings: WebhookSettings, news: Sequence[News]) -> Iterator[News]:
    """Yields each piece once the endpoint has taken it."""
    signers = read_signers(settings)
    # No proxy and no redirect: only the configured host gets the news.
    with httpx.Client(
        verify=ssl.create_default_context(), trust_env=False, timeout=settings.timeout / SECOND
    ) as client:
        for each in news:
            _post(client, settings.url, signers, each)
            yield each


def _post(client: httpx.Client, url: str, signers: Sequence[Webhook], news: News) -> None:
    body = news.body()
    sent = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": news.id,
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": " ".join(signer.sign(news.id, sent, body) for signer in signers),
    }
    try:
        # The reply's body is never read, since it could be endless.
        with client.stream("POST", url, content=body.encode(), headers=headers) as reply:
            if not reply.is_success:
                raise EndpointError(f"answered {reply.status_code}", _asked_pause(reply))
    except httpx.HTTPError as error:
        cause = f": {error}" if isinstance(error, httpx.ConnectError) else ""
        raise EndpointError(f"does not answer ({type(error).__name__}{cause})") from None


def _asked_pause(reply: httpx.Response) -> float:
    if reply.status_code == httpx.codes.GONE:
        return _LONGEST_PAUSE_S
    asked = reply.headers.get("retry-after", "")
    return min(float(asked), _LONGEST_PAUSE_S) if asked.isdecimal() else 0
