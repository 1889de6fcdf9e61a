"""Prints the figures, and writes build/bench-presets.json."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.presets import drain, sketch
from benchmarks.processes import Command
from hitparade.clock import this_second
from hitparade.config.loader import CONF
from hitparade.demo.feed_traffic import FeedTraffic
from hitparade.demo.shop_traffic import ShopTraffic
from hitparade.home import Home
from hitparade.jobs.local_stack import start_servers
from hitparade.jobs.runner import interrupt_on_signals
from hitparade.stack import servers

_BUILD = Path("build").absolute()
_STAGES = ("sketch", "limits", "scopes")
_Stage = Iterator[tuple[str, dict[str, float]]]


def _preset(name: str, called: str, pinned: list[dict[str, str]]) -> dict[str, Any]:
    return dict(yaml.safe_load((CONF / f"{name}.yaml").read_text()), name=called, stream={"pinned": pinned})


def _limits(home: Home) -> _Stage:
    traffic = ShopTraffic(1, 1_000_000, 1_000_000, 530, farm_start=0, farm_per_second=25)
    pinned = [{"chart": chart} for chart in ("units", "revenue", "downloads")]
    for name in ("limits", "no_limits"):
        definition = _preset("bestsellers", name, pinned)
        for chart in definition["charts"].values() if name == "no_limits" else ():
            del chart["limits"]
        yield name, drain.measure(home, definition, traffic.between)


def _scopes(home: Home) -> _Stage:
    for name, scopes in {"many_scopes": 100_000, "few_scopes": 10}.items():
        traffic = FeedTraffic(1, 1_000_000, scopes, 1_000_000, 280, this_second(), skew=0.5)
        pinned = [{"chart": "posts", "scope": f"team_{n + 1}"} for n in range(min(scopes, 1000))]
        yield name, drain.measure(home, _preset("feed", name, pinned), traffic.between)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", nargs="+", choices=_STAGES, default=[])
    skipped = parser.parse_args().skip
    for name in [name for name in os.environ if name.startswith("HITPARADE_") and name != "HITPARADE_CACHE"]:
        del os.environ[name]  # generated events must not reach a user's own servers
    interrupt_on_signals()
    _BUILD.mkdir(exist_ok=True)
    figures = {} if "sketch" in skipped else sketch.measure()
    with tempfile.TemporaryDirectory(prefix="bench-", dir=_BUILD) as folder:
        home = Home(Path(folder))
        try:
            start_servers(home)
            for stage, run in {"limits": _limits, "scopes": _scopes}.items():
                for name, found in () if stage in skipped else run(home):
                    figures |= {f"{name}_{key}": value for key, value in found.items()}
                    print(figures, file=sys.stderr)
        finally:
            Command.stop_all()
            for server in servers.SERVERS:
                servers.stop(home, server)
    figures = {name: round(float(value), 2) for name, value in figures.items()}
    (_BUILD / "bench-presets.json").write_text(json.dumps(figures, indent=2) + "\n")
    for name, value in figures.items():
        print(f"{name:<32}{value:>16,.2f}")


if __name__ == "__main__":
    main()
