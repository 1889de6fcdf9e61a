"""Settles how open the service is, from its deployment file, its tokens and `--open`.

The workers get a deployment whose `service.private` and `permission` hold the outcome.
"""

from dataclasses import replace

from hitparade.config.model import Deployment
from hitparade.config.popular import PUBLIC
from hitparade.config.service import ServiceSettings
from hitparade.core.errors import InputError
from hitparade.service.access import Tokens, variable
from hitparade.service.permissions import find_callable


class Policy:
    def __init__(self, deployment: Deployment, *, is_trial: bool) -> None:
        """Refuses a deployment that cannot be served as it is written."""
        self._tokens = Tokens()
        self._is_trial = is_trial
        settings = self._settled(deployment.service)
        if problem := self._contradiction(deployment.service, settings) or self._lack(settings, deployment):
            raise InputError(problem)
        if settings.check and settings.check.callable:
            find_callable(settings.check.callable)
        self.deployment = replace(deployment, service=settings)
        self._check = settings.check
        """This check stays in use even if a later file drops it, or names another that might allow more."""

    def follow(self, deployment: Deployment) -> list[str]:
        """Takes a new file, less whatever in it would open more. Returns what the operator should know."""
        wanted = self._settled(deployment.service)
        current = self.deployment.service
        feed = wanted.popular
        check = self._check or wanted.check
        if check and check.callable:
            find_callable(check.callable)
        was_public = current.popular is not None and current.popular.permission == PUBLIC
        if feed and check:
            feed = replace(feed, permission=check)
        elif feed and current.private and not was_public:
            feed = replace(feed, permission=None)
        settings = replace(
            current,
            title=wanted.title,
            no_wait=wanted.no_wait,
            private=current.private or wanted.private,
            popular=feed,
        )
        self.deployment = replace(deployment, service=settings)
        self._check = check
        held_back = settings != wanted and "part of the new `service` section does not apply until a restart"
        return [each for each in (held_back, self._lack(wanted, deployment)) if each]

    def _settled(self, settings: ServiceSettings) -> ServiceSettings:
        feed = settings.popular
        if feed and feed.permission is None and self._is_trial:
            feed = replace(feed, permission=PUBLIC)
        # The unfiltered boards hold all that a feed withholds.
        is_guarded = feed is not None and (feed.permission != PUBLIC or self._tokens.has("feed"))
        is_private = bool(settings.private) or self._tokens.has("read") or is_guarded
        return replace(settings, private=is_private, popular=feed)

    def _contradiction(self, written: ServiceSettings, settled: ServiceSettings) -> str | None:
        if self._tokens.is_shared("feed"):
            return f"{variable('feed')} must differ from the other tokens, so that it opens only the feed"
        if written.private is False and settled.private:
            for role in ("read", "feed"):
                if self._tokens.has(role):
                    return (
                        f"{variable(role)} is set, which makes reads private, "
                        "but the file has `service.private: false`: remove one of the two"
                    )
        return None

    def _lack(self, settings: ServiceSettings, written: Deployment) -> str | None:
        feed = settings.popular
        name = written.name
        if written.service.private and not self._tokens.has("read"):
            return f"{name} is private: set {variable('read')}"
        if feed and feed.permission is None:
            return (
                f"the feed of {name} does not say who may see it. Under `service.popular`, give `permission` "
                "a `url` or a `callable`, or write `permission: public`. For a trial, start with --open"
            )
        if feed and settings.private and not self._tokens.has("feed"):
            return f"the feed of {name} is private: set {variable('feed')}, which opens only the feed"
        return None
