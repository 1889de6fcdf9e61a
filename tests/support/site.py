"""One deployment on the shared servers, driven through the command as a user would."""

import csv
import io
import json
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from redis import Redis

from hitparade.cli.main import main
from hitparade.config.loader import load_deployment
from hitparade.lake.reconciliations import read_reconciliations
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import Broker

NOON = 1_735_732_800  # 2025-01-01T12:00:00Z

SHOP = """
fields: {shop: label, amount: decimal}
windows:
  all: {all_time: true}
  hour: {rolling: 1h, step: 5m}
charts:
  sales: {sum: amount, by: [shop], top: 3}
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def sale(event_id, item, amount, ts=NOON - 60, **fields):
    return {"event_id": event_id, "item_id": item, "amount": amount, "ts": ts, **fields}


def parse_boards(text):
    boards = {}
    for row in list(csv.reader(io.StringIO(text, newline="")))[1:]:
        entries = boards.setdefault(tuple(filter(None, row[:-3])), [])
        entries.append((row[-2], Decimal(row[-1])))
        assert int(row[-3]) == len(entries)
    return boards


def wait_for(condition, what, seconds=300):
    """The deadline only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


class Site:
    def __init__(self, name, folder, home, definition):
        self.name = name
        self.folder = folder
        self.home = home
        self.config = folder / f"{name}.yaml"
        self.define(definition)

    def define(self, definition):
        self.config.write_text(f"name: {self.name}\n{definition}")

    @property
    def deployment(self):
        return load_deployment(str(self.config))

    @property
    def lake(self):
        return Lake(self.home.tables(self.name), self.deployment)

    @property
    def broker(self):
        return Broker(self.home.kafka, self.deployment.kafka)

    @property
    def redis(self):
        return Redis.from_url(self.home.redis_url, decode_responses=True)

    def attempt(self, *words):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            status = main([*map(str, words), "-c", str(self.config)])
        return Result(status, out.getvalue(), err.getvalue())

    def run(self, *words):
        result = self.attempt(*words)
        assert result.status == 0, result.err
        return result

    def spawn(self, *words):
        command = [sys.executable, "-m", "hitparade", *map(str, words), "-c", self.config]
        return subprocess.Popen(command, env=os.environ, stderr=subprocess.PIPE, text=True)

    def file(self, content, name=None):
        """`content` is text, or events for a JSON Lines file."""
        if not isinstance(content, str):
            content = "".join(json.dumps(event, default=str) + "\n" for event in content)
        path = self.folder / (name or f"events-{len(list(self.folder.iterdir()))}")
        path.write_text(content)
        return path

    def files(self, content):
        """A file with one id on two items is refused, so such a copy begins another file."""
        if isinstance(content, str):
            return [self.file(content)]
        parts = [[]]
        items = {}
        for event in content:
            name = event.get("event_id")
            item = event.get("item_id", event.get("id"))
            if name is not None and items.setdefault(name, item) != item:
                parts.append([])
                items = {name: item}
            parts[-1].append(event)
        return [self.file(part) for part in parts]

    def rank(self, content, as_of=None):
        time = ["--as-of", iso(as_of)] if as_of else []
        return parse_boards(self.run("rank", *self.files(content), "--format", "csv", *time).out)

    def load(self, content):
        return self.run("load", *self.files(content))

    def send(self, content):
        return self.run("send", *self.files(content))

    def hourly(self, as_of):
        return self.run("batch", "hourly", "--as-of", iso(as_of))

    def nightly(self, as_of, *options):
        return self.run("batch", "nightly", "--as-of", iso(as_of), *options)

    def snapshot(self, as_of, *columns, window="all", table="snapshots"):
        rows = [r for r in self.rows(table) if r["as_of"].timestamp() == as_of and r["window"] == window]
        rows.sort(key=lambda row: (row["rank"], row["revision"]))
        return [tuple(row[name] for name in columns) for row in rows]

    def reconciled(self, *columns):
        """Of the latest run."""
        return tuple(read_reconciliations(self.lake)[-1][name] for name in columns)

    def stream(self, as_of):
        return self.run("stream", "--once", "--as-of", iso(as_of))

    def published(self):
        return parse_boards(self.run("export", "--verbatim").out)

    def top(self, *words):
        return json.loads(self.run("top", *words, "--format", "json").out, parse_float=Decimal)

    def scores(self, window="all", chart="sales"):
        return {entry["item_id"]: entry["score"] for entry in self.top(chart, window)["top"]}

    def rows(self, table):
        """Sorted, since Delta reads its files in any order."""
        return sorted(self.lake.rows(table), key=repr)
