"""Checks for a wrong shell, file or clock, before a command creates a table or starts Spark."""

from argparse import Namespace
from contextlib import suppress

from hitparade.config.model import Deployment
from hitparade.core.clock import now
from hitparade.core.console import note
from hitparade.core.delta_access import has_table
from hitparade.core.errors import InputError, UnavailableError
from hitparade.core.home import Home
from hitparade.health.slips import require_fitting_file, require_nothing_ahead, require_own_redis
from hitparade.lake.definitions import describe, start_generation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.seals import read_seal, require_countable, respell_seal
from hitparade.lake.tables import Lake
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.owner import (
    Owner,
    forget_publications_ahead,
    generation_of,
    published_stamps,
    require_clock,
    set_owner,
)


def guard(options: Namespace, deployment: Deployment, home: Home) -> None:
    folder = home.tables(deployment.name)
    keys = Keys(deployment.name)
    found = ReadOnlyLake(folder, deployment) if has_table(folder / "events") else None
    redefines = takes_over = False
    try:
        if found:
            require_fitting_file(found)
    except InputError:
        if not (redefines := getattr(options, "redefine", False)):
            raise
    if options.writes == "kafka":
        return

    # A command that needs Redis says so itself. The others run without it.
    with suppress(UnavailableError), connect(home.redis_url) as client:
        try:
            require_own_redis(client, keys, folder, found)
        except InputError:
            if not (takes_over := getattr(options, "take_over", False)):
                raise
        require_clock(client)
        if options.writes == "boards" and not takes_over:
            require_nothing_ahead(client, keys, None)
    if options.writes == "boards":
        require_nothing_ahead(None, keys, found)
        # A file that cannot be counted must not supersede the one that can.
        if found and (seal := read_seal(found)):
            require_countable(seal, deployment, now())

    if takes_over:
        _take_over(Lake(folder, deployment), home.redis_url)
    elif redefines:
        start_generation(Lake(folder, deployment))
    if found:
        describe(lake := Lake(folder, deployment))
        respell_seal(lake)


def outrank_redis(lake: Lake, url: str) -> None:
    """The lake's next boards replace all that Redis has. Until then, readers keep those."""
    keys = Keys(lake.deployment.name)
    with connect(url) as client:
        start_generation(lake, above=max(map(generation_of, published_stamps(client, keys)), default=0))
        client.delete(keys.snapshot_times)  # They go by run numbers, which start again.
        forget_publications_ahead(client, keys)


def _take_over(lake: Lake, url: str) -> None:
    outrank_redis(lake, url)
    with connect(url) as client:
        set_owner(client, Keys(lake.deployment.name), Owner(lake.id, lake.location))
    note(f"Redis now takes the boards of {lake.deployment.name} from {lake.location}.")
