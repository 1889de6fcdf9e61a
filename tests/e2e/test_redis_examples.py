"""Runs the worked examples of docs/redis.md: an item's movement, and a player's rank."""

import json
import re
import subprocess

import pytest

from hitparade.runtime.downloads.programs import redis_server
from support.pages import ROOT, read_page, steps_of


@pytest.mark.slow
def test_the_worked_examples_give_the_replies_and_the_rank_shown(site):
    site.config = ROOT / "examples" / "game.yaml"
    site.run("load", ROOT / "examples" / "game.csv")
    site.run("batch", "hourly", "--as-of", "2025-06-10T12:00:00Z")
    site.run("batch", "hourly", "--as-of", "2025-06-10T13:00:00Z")

    page = read_page("redis.md")
    shown_token = re.search(r'"token":"(\w+)"', page)[1]
    token = json.loads(site.redis.hget("game:ladders", "build"))["shelves"][0]["token"]
    commands = steps_of(page.replace(shown_token, token), prompt="redis> ")
    assert len(commands) >= 10
    client = [redis_server().with_name("redis-cli"), "--raw", "-u", site.home.redis_url]
    for command in commands:
        reply = subprocess.run(client, input=command.line, capture_output=True, text=True, check=True).stdout
        assert command.shows(reply), (command.line, reply)

    rank = re.search(r"Her rank is (\d+)", page)[1]
    assert f"rank {rank} of" in site.run("leaderboard", "best", "all", "--player", "fay").out
