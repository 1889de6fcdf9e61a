"""Finds a wrong shell, file or clock. A job refuses each before it writes, and `status` reports it."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from hitparade.config.model import BUILT_IN_FIELDS, Deployment
from hitparade.core.clock import format_instant, now
from hitparade.core.errors import HitparadeError, InputError, UnavailableError
from hitparade.core.folders import Folder, location_of
from hitparade.lake.definitions import (
    current_definition,
    generations,
    latest_description,
    require_not_superseded,
)
from hitparade.lake.head import last_position, noted_head
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import read_runs
from hitparade.lake.tables import Lake
from hitparade.schemas.events import CLOCK_SKEW
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.owner import (
    Owner,
    generation_of,
    other_lake,
    published_stamps,
    read_owner,
    require_clock,
)

_REDEFINE = "run `hitparade batch hourly --redefine`"


def find_slips(redis_url: str | None, keys: Keys, folder: Folder, lake: ReadOnlyLake | None) -> list[str]:
    """Returns the reasons for which a job would be refused at this moment."""
    found = []

    def attempt(check: Callable[..., None], *arguments: object) -> None:
        try:
            check(*arguments)
        except HitparadeError as error:
            found.append(str(error).rstrip("."))

    if lake:
        attempt(require_fitting_file, lake)
    with suppress(UnavailableError), connect(redis_url) if redis_url else nullcontext() as client:
        if client:
            attempt(require_clock, client)
            attempt(require_own_redis, client, keys, folder, lake)
        attempt(require_nothing_ahead, client, keys, lake)
    return found


def require_own_redis(client: Any, keys: Keys, folder: Folder, lake: Lake | None) -> None:
    """Refuses a Redis that has another lake's boards. `lake` is None if the folder has none yet."""
    owner = read_owner(client, keys)
    ours = location_of(folder)
    if owner and (lake is None or owner.id != lake.id or _is_original(owner, ours)):
        raise other_lake(keys, owner.location, ours)
    # Release 0.1.0 named no owner, and a lake that is restored from a backup may lack a generation.
    latest = max(map(generation_of, published_stamps(client, keys)), default=None)
    if latest and (lake is None or latest not in generations(lake)):
        raise other_lake(keys, owner and owner.location, ours)


def _is_original(owner: Owner, ours: str) -> bool:
    """Says whether ours is a copy, which has the same id. A lake that was moved has left nothing behind."""
    return owner.location not in ("", ours) and ("://" in owner.location or Path(owner.location).exists())


def require_nothing_ahead(client: Any | None, keys: Keys, lake: Lake | None) -> None:
    """Refuses to go on after a job with a fast clock, whose work outranks all that comes before its time."""
    times = [stamp.as_of for stamp in published_stamps(client, keys)] if client else []
    if lake:
        head = noted_head(lake)
        times += [*(run.mark.as_of for run in read_runs(lake)), head.last_arrival if head else 0]
    if (latest := max(times, default=0)) > now() + CLOCK_SKEW:
        raise HitparadeError(
            f"A job has run as of {format_instant(latest)}, which is still to come. "
            "Check this machine's clock. If it is right, run `hitparade rewind`."
        )


def require_fitting_file(lake: ReadOnlyLake) -> None:
    """Refuses a file that is superseded, is another deployment's, or would drop a field's history."""
    if lake.deployment.is_known_as(current_definition(lake)):
        return
    require_not_superseded(lake)
    if last_position(lake):
        known = latest_description(lake)
        logged = set(lake.logged_fields()) - BUILT_IN_FIELDS.keys()
        had = _declared(known) if known else logged
        kept = _declared(lake.deployment) | {old.lower() for x in lake.former_names.values() for old in x}
        if known:
            _require_history(lake, known, logged, had - kept)
        shares_no_field = had and kept and had.isdisjoint(kept)
        if shares_no_field or (known and _is_unrelated(lake.deployment, known, kept)):
            charts = f"the charts {', '.join(known.charts)} and " if known else ""
            raise InputError(
                f"{lake.folder} belongs to another deployment named {lake.deployment.name}, with {charts}"
                f"the fields {', '.join(sorted(had)) or 'that are built in'}. Give this one a name of its "
                f"own. If it is meant to replace that one, and to count the same events, {_REDEFINE}."
            )


def _declared(deployment: Deployment) -> set[str]:
    return {name.lower() for name in deployment.fields.keys() - BUILT_IN_FIELDS.keys()}


def _is_unrelated(ours: Deployment, known: Deployment, kept: set[str]) -> bool:
    """With no chart in common, only the shape of the events can show that two files are one deployment."""
    if ours.charts.keys() & known.charts.keys():
        return False
    reads_alike = all(ours.fields[name].keys[0] == known.fields[name].keys[0] for name in BUILT_IN_FIELDS)
    had = _declared(known)
    return not (reads_alike and (had <= kept if had else not kept))


def _require_history(lake: ReadOnlyLake, known: Deployment, logged: set[str], left: set[str]) -> None:
    """A chart that trades a field for one that no logged event has would lose all that it counted."""
    deployment = lake.deployment
    gone = [name for name in known.fields if name.lower() in left]
    unlogged = [name for name in deployment.fields if name.lower() in _declared(deployment) - logged]
    for chart in deployment.charts.keys() & known.charts.keys():
        old = next(filter(known.charts[chart].uses, gone), None)
        new = next(
            (n for n in unlogged if deployment.charts[chart].uses(n) and n not in lake.former_names), None
        )
        if old and new:
            raise InputError(
                f"The chart {chart} now uses '{new}' in place of '{old}', and no logged event has it. "
                "To rename the field and keep its history, give it the same type and add "
                f"`columns: {{{new}: {old}}}`, which reads either name. If it is a new field, {_REDEFINE}. "
                "Another deployment needs a name of its own."
            )
