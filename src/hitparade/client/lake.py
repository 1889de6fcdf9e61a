"""Reads counters, their history and older final boards from the lake, for the clients."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from os import PathLike, fspath
from typing import TYPE_CHECKING

from hitparade.client.counters import Count, from_lake
from hitparade.client.memory import Fetched
from hitparade.client.results import CounterHour
from hitparade.config.loader import load_deployment, presets
from hitparade.core.clock import now, to_datetime, to_instant
from hitparade.core.errors import CounterOverflowError, HitparadeError, InputError, UnavailableError
from hitparade.core.home import Home
from hitparade.serving.absence import require_defined
from hitparade.serving.addresses import Address, read_id
from hitparade.serving.finals.periods import NoFinalError
from hitparade.serving.manifest import Manifest

if TYPE_CHECKING:
    from hitparade.lake.read_only import ReadOnlyLake

_TOO_LIGHT = "To read the lake, install hitparade-service in place of hitparade-client."


class ClientLake:
    def __init__(self, name: str, deployment: str | PathLike[str] | None) -> None:
        if deployment is not None and not find_spec("deltalake"):
            raise InputError(f"`deployment` is for reading the lake. {_TOO_LIGHT}")
        self._name = name
        self._is_given = deployment is not None
        self._home = Home.from_environment()
        self._deployment = None if deployment is None else load_deployment(fspath(deployment))
        if self._deployment and self._deployment.name != name:
            raise InputError(f"{deployment} defines {self._deployment.name}, not {name}")

    def completed(self, ids: Sequence[str], found: Mapping[str, Count]) -> list[Count]:
        if not found.keys() >= set(ids):
            with self._opened() as lake:
                found = from_lake(lake, ids, found)
        return [found[each] for each in ids]

    def history(self, counter_id: str, start: datetime | None, end: datetime | None) -> list[CounterHour]:
        first, last = (to_instant(time.astimezone(UTC)) if time else None for time in (start, end))
        with self._opened() as lake:
            from hitparade.lake.counters import counter_hours

            hours = counter_hours(lake, read_id(counter_id, "id"), first, last, now())
        return [CounterHour(to_datetime(hour), value, change) for hour, value, change in hours]

    def final(self, address: Address, period: str, refusal: HitparadeError) -> Fetched:
        """`refusal` is why Redis did not give it. If that is about the period, it stands without the lake."""
        try:
            with self._opened() as lake:
                from hitparade.serving.finals.archive import stored_final

                require_defined(Manifest.of(lake.deployment), address)
                return Fetched(stored_final(lake, address, period))
        except UnavailableError as error:
            raise (
                refusal if isinstance(refusal, NoFinalError) else UnavailableError(f"{refusal} {error}")
            ) from None

    @contextmanager
    def _opened(self) -> Iterator["ReadOnlyLake"]:
        try:
            from deltalake.exceptions import DeltaError

            from hitparade.lake.definitions import current_definition
            from hitparade.lake.read_only import ReadOnlyLake
        except ModuleNotFoundError:
            raise UnavailableError(f"Redis cannot answer this. {_TOO_LIGHT}") from None

        lacking = UnavailableError(
            "Redis cannot answer this. To read it from the lake, "
            f"give the client the file of {self._name} as `deployment`."
        )
        if self._deployment is None and self._name in presets():
            self._deployment = load_deployment(self._name)
        if (deployment := self._deployment) is None:
            raise lacking
        try:
            lake = ReadOnlyLake(self._home.tables(self._name), deployment)
            if not self._is_given and not deployment.is_known_as(current_definition(lake)):
                raise lacking
            yield lake
        except (InputError, CounterOverflowError):
            raise
        except (HitparadeError, DeltaError, OSError) as error:
            raise UnavailableError(str(error)) from None
