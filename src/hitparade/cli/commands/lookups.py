"""`hitparade leaderboard` and `hitparade counter` ask through the Python client."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from hitparade.cli.options.words import read_board, read_item, read_time
from hitparade.cli.output import attribute_columns
from hitparade.client import Client, Counter, Leaderboard, PlayerRank
from hitparade.client.records import lookup_fields
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant, to_datetime, to_instant
from hitparade.core.console import counted, printable, warn
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.formatting import aligned, digits, exact_json, title, write_json_array
from hitparade.core.home import Home

_TIMEOUT_S = 15
_NO_REDIS = "unix://"  # Nothing answers there, so counters come from the lake.


def leaderboard(options: Namespace, deployment: Deployment, home: Home) -> None:
    chart, window, dimensions = read_board(options, deployment)
    if not chart.every_item:
        raise InputError(
            f"{chart.name} keeps only its top: give it `every_item: true`, or use `hitparade top`"
        )
    if options.player is None and (options.around is not None or options.friends):
        raise InputError("--around and --friends need a --player")
    board = (chart.name, window.name)
    rest = dict[str, Any](season=options.season, **dimensions)
    found: Leaderboard | PlayerRank | None
    with Client(deployment.name, home.redis_url, timeout=_TIMEOUT_S) as client:
        if options.player is None:
            found = client.leaders(*board, options.k, **rest)
        elif options.friends:
            found = client.friends(*board, read_item(options.player), map(read_item, options.friends), **rest)
        elif options.around is not None:
            found = client.around(*board, read_item(options.player), options.around, **rest)
        else:
            found = client.rank(*board, read_item(options.player), **rest)
    if found is None:
        raise HitparadeError(f"'{printable(options.player)}' is not on this board")
    if found.stale:
        warn("the board is stale: is `hitparade stream` or the hourly batch running?")
    if options.format == "json":
        print(exact_json(lookup_fields(found, deployment.fields["item_id"].member)))
        return
    print(title(*board, dimensions | ({"season": found.season} if found.season else {})))
    if isinstance(found, PlayerRank):
        standing = f"rank {found.rank:,} of {found.total:,}, percentile {found.percentile:g}"
        print(f"  {printable(options.player)}: {digits(found.score, ',')}, {standing}")
        for name, value in attribute_columns([found.attributes]):
            print(f"  {name}: {printable(value)}")
    else:
        rows = [(f"{each.rank:,}", each.item_id, digits(each.score, ",")) for each in found.top]
        shown = attribute_columns([each.attributes for each in found.top])
        cells = [
            (*row, *own) for row, *own in zip([("rank", "item_id", "score"), *rows], *shown, strict=True)
        ]
        print(*aligned(cells, "><>" + "<" * len(shown)), sep="\n")
        print(f"  of {counted(found.total, 'player')}")


def counter(options: Namespace, deployment: Deployment, home: Home) -> None:
    if not deployment.counters:
        raise InputError(f"{deployment.name} has no chart of counters: see the preset `counters`")
    ids = [read_item(word, "ID") for word in options.ids]
    times = {"--from": options.first, "--to": options.last}
    is_history = options.history or any(times.values())
    if is_history and len(ids) > 1:
        raise InputError("--history takes one counter")
    url = home.address("redis") or _NO_REDIS
    found: Sequence[object]
    errors: list[HitparadeError] = []
    with Client(deployment.name, url, timeout=_TIMEOUT_S, deployment=options.config) as client:
        if is_history:
            first, last = (read_time(name, text, deployment) for name, text in times.items())
            hours = client.counter_history(
                ids[0], *(None if t is None else to_datetime(t) for t in (first, last))
            )
            found = hours
            rows = [("hour", "value", "change")]
            rows += [(format_instant(to_instant(h.hour)), f"{h.value:,}", f"{h.change:+,}") for h in hours]
        else:
            outcomes = client.counters_or_errors(ids)
            errors = [each for each in outcomes if isinstance(each, HitparadeError)]
            found = counters = [each for each in outcomes if isinstance(each, Counter)]
            rows = [("id", "value", "as_of")]
            rows += [(c.id, f"{c.value:,}", format_instant(to_instant(c.as_of))) for c in counters]
            if any(each.stale for each in counters):
                warn("the counters are stale: is `hitparade stream` or the hourly batch running?")
    if found or not errors:
        if options.format == "json":
            write_json_array((exact_json(lookup_fields(each)) for each in found), sys.stdout)
        else:
            print("\n".join(aligned(rows, "<>>")))
    if errors:
        raise type(errors[0])("; ".join(str(error).rstrip(".") for error in errors))
