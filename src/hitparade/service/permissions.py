"""Asks the deployment which items a viewer may see. Anything but a clear answer in time is a refusal."""

import asyncio
import inspect
import ssl
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any

import httpx

from hitparade.config.popular import Permission
from hitparade.core.clock import SECOND
from hitparade.core.environment import secret
from hitparade.core.errors import InputError
from hitparade.service.replies import RefusalError
from hitparade.service.troubles import report

TOKEN = "HITPARADE_PERMISSION_TOKEN"

_THREADS = 16


def find_callable(name: str) -> Callable[..., Any]:
    module, _, attribute = name.partition(":")
    try:
        found: Callable[..., Any] = getattr(import_module(module), attribute)
    except Exception as error:  # the module may raise anything
        raise InputError(
            f"service.popular.permission: cannot import {name}: {error}. Is it on PYTHONPATH?"
        ) from None
    if not callable(found):
        raise InputError(f"service.popular.permission: {name} is not a function")
    return found


class PermissionCheck:
    def __init__(self, settings: Permission) -> None:
        self._settings = settings
        self._threads = ThreadPoolExecutor(_THREADS, "permission")
        self._function = find_callable(settings.callable) if settings.callable else self._post
        token = secret(TOKEN).strip()
        # No proxy and no redirect: only the configured host learns who is looking at what.
        self._http = httpx.AsyncClient(
            headers={"authorization": f"Bearer {token}"} if token else {},
            verify=ssl.create_default_context(),
            trust_env=False,
            timeout=None,
        )

    def deadline(self) -> float:
        """Returns the event loop's time by which all the checks of one request must end."""
        return asyncio.get_running_loop().time() + self._settings.timeout / SECOND

    async def allowed(self, viewer: str, scope: str, items: list[str], deadline: float) -> set[str]:
        try:
            async with asyncio.timeout_at(deadline):
                if inspect.iscoroutinefunction(self._function):
                    return _as_ids(await self._function(viewer, scope, items))
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(
                    self._threads, lambda: _as_ids(self._function(viewer, scope, items))
                )
        except Exception as error:  # its text may name items, so only its kind is told
            report(f"The permission check failed: {type(error).__name__}")
            raise RefusalError(503, "the permission check has not answered, so nothing is shown") from None

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        await self._http.aclose()

    async def _post(self, viewer: str, scope: str, items: list[str]) -> object:
        assert self._settings.url
        response = await self._http.post(
            self._settings.url, json={"viewer": viewer, "scope": scope, "item_ids": items}
        )
        return response.raise_for_status().json()["allowed"]


def _as_ids(answer: object) -> set[str]:
    """Returns the allowed ids. A mapping to true or false is refused, or it would allow all of its keys."""
    if isinstance(answer, str | bytes | Mapping) or not isinstance(answer, Iterable):
        raise TypeError("expected a list of ids")
    ids = list(answer)
    if not all(type(each) in (str, int) for each in ids):
        raise TypeError("expected a list of ids")
    return set(map(str, ids))
