"""Every command that writes CSV guards text, unless it is told not to."""

import csv
import io

from support.site import NOON, iso, sale


def test_every_command_guards_text_and_takes_verbatim(site):
    site.define(
        "fields: {shop: string, amount: integer}\nwindows: {all: {all_time: true}}\n"
        "charts: {low: {min: amount, by: [shop], rollup: []}}"
    )
    events = site.file([sale(1, "=1+1", -5, shop="@home")])
    other = site.file(site.config.read_text().replace("min: amount", "min: amount - 1"), "other.yaml")
    site.run("load", events)
    site.hourly(NOON)
    commands = [
        ["rank", events],
        ["top", "low", "all", "shop=@home"],
        ["top", "low", "all", "shop=@home", "--at", iso(NOON)],
        ["export"],
        ["history", "=1+1"],
        ["changes", "low", "all"],
        ["backtest", other],
    ]
    for words in commands:
        for options, mark in (([], "'"), (["--verbatim"], "")):
            _, row = csv.reader(io.StringIO(site.run(*words, "--format", "csv", *options).out))
            assert {f"{mark}=1+1", f"{mark}@home", "-5"} <= set(row), words
