"""`hitparade moderate` and `hitparade review` record and list decisions. They need no Spark."""

import getpass
import sys
from argparse import Namespace

from hitparade.cli.options.words import read_item, unicode_text
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, note
from hitparade.core.formatting import aligned, exact_json, seconds, write_json_array
from hitparade.core.home import Home
from hitparade.lake.moderation import LIFTS, Decision, read_moderation, record_decision
from hitparade.lake.people import id_hash
from hitparade.lake.read_only import ReadOnlyLake, existing_lake
from hitparade.lake.review import held_events
from hitparade.lake.seals import warn_of_sealed
from hitparade.serving.amendments import try_publishing

_EFFECTS = {
    "hide": "is off the boards",
    "restore": "returns to the boards with the next tick or batch run",
    "void": "stops counting with the next tick or batch run",
    "unvoid": "counts again from the next tick or batch run",
    "approve": "counts from the next tick or batch run",
    "refuse": "has left the review queue. A copy that counts goes on counting",
}
_CLOSING_UP = ", and the leaderboards' ranks close up with the next tick or batch run"


def decide(options: Namespace, deployment: Deployment, home: Home) -> None:
    field = next(name for name in ("item_id", "event_id", "user_id") if getattr(options, name, None))
    ids = [read_item(word, field) for word in getattr(options, field)]
    who = unicode_text(options.who or getpass.getuser(), "--who")
    why = unicode_text(options.why, "--why")
    lake = existing_lake(home.tables(deployment.name), deployment)
    kept_out = read_moderation(lake).kept_out.get(field, {})
    number = record_decision(lake, options.action, field, ids, who, why)
    try_publishing(lake, home)
    if field != "item_id":
        warn_of_sealed(lake)
    has_leaderboards = any(chart.every_item for chart in deployment.charts.values())
    more = _CLOSING_UP if has_leaderboards and options.action == "hide" else ""
    note(f"Recorded decision {number}. What it names {_EFFECTS[options.action]}{more}.")
    if options.action in LIFTS and (returning := sum(id_hash(each) in kept_out for each in set(ids))):
        note(f"Events of {counted(returning, 'erased id')} are stored again, if they are dated from now on.")


def show(options: Namespace, deployment: Deployment, home: Home) -> None:
    decisions = read_moderation(ReadOnlyLake(home.tables(deployment.name), deployment)).decisions
    if options.format == "json":
        write_json_array(
            (exact_json(d._asdict() | {"decided_at": seconds(d.decided_at)}) for d in decisions), sys.stdout
        )
    elif decisions:
        rows = [(str(d.decision), format_instant(d.decided_at), *d[2:]) for d in decisions]
        print("\n".join(aligned([Decision._fields, *rows], "><<<<<<")))
    else:
        print("Nothing has been moderated.")


def review(options: Namespace, deployment: Deployment, home: Home) -> None:
    total, events = held_events(ReadOnlyLake(home.tables(deployment.name), deployment), options.k)
    if options.format == "json":
        write_json_array((exact_json(event | {"ts": seconds(event["ts"])}) for event in events), sys.stdout)
    elif events:
        names = [name for name in events[0] if any(event[name] is not None for event in events)]
        shown = (event | {"ts": format_instant(event["ts"])} for event in events)
        rows = [["" if event[name] is None else str(event[name]) for name in names] for event in shown]
        print("\n".join(aligned([names, *rows], "<" * len(names))))
        note(f"{counted(total, 'event')} held. Decide with `moderate approve` or `moderate refuse`.")
    else:
        print("Nothing is held for review.")
