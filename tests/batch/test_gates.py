import json
import re
from pathlib import Path

import pytest

from hitparade.batch import hourly
from hitparade.batch.gates.gatekeeper import Gatekeeper
from hitparade.batch.gates.inputs import usual_volume
from hitparade.batch.job import Job
from hitparade.core.clock import HOUR, SECOND, to_datetime
from hitparade.core.errors import BlockedError
from hitparade.lake.definitions import generations
from hitparade.lake.reconciliations import Account, Reconciliation, record_reconciliation
from hitparade.lake.runs import Run
from hitparade.ranking.listing import rendered_schema
from hitparade.schemas.marks import Mark
from support.site import NOON, SHOP, iso, sale

MARK = Mark(NOON * SECOND, 1, 0)


def keeper(site, spark):
    return Gatekeeper(Job(spark, site.lake, print), Reconciliation("hourly", MARK), [Run(1, MARK, "", 1)])


def flood(size):
    return [sale(f"bad{n}", "z", "lots") for n in range(size)]


@pytest.mark.slow
def test_a_flood_of_bad_events_is_blocked_with_the_old_boards_served_until_it_is_forced(site):
    site.load([sale(1, "a", 1), *flood(1200)])
    assert "a quality gate warns: quarantined" in site.hourly(NOON).err  # a first run gets through
    served = site.top("sales", "all")
    site.load([sale(2, "b", 5), sale(2, "b", 5), *flood(1000)])

    status, _, message = site.attempt("batch", "hourly", "--as-of", iso(NOON + 3600))
    error = message.splitlines()[-1]
    assert (status, error.startswith("error: A quality gate blocked")) == (1, True)
    assert "quarantined: 1,000 of 1,002 received, a share of 0.998, above 0.25" in error
    page = Path(re.search("Data Docs: (.*)", error)[1])
    assert "Failed" in page.read_text()
    assert any(
        "quarantined" in each.read_text() for each in page.parent.glob("validations/traffic/**/*.html")
    )
    assert site.top("sales", "all") == served
    assert (len(site.rows("runs")), site.snapshot(NOON + 3600, "item_id"), site.rows("exclusions")) == (
        1,
        [],
        [],
    )
    account = ("run", "outcome", "received", "counted", "duplicates", "quarantined")
    assert site.reconciled(*account) == (None, "blocked", 1002, 1, 1, 1000)

    site.run("batch", "hourly", "--as-of", iso(NOON + 3600), "--force")
    assert site.scores() == {"b": 5, "a": 1}
    assert site.reconciled(*account) == (2, "forced", 1002, 1, 1, 1000)
    site.load([sale(3, "c", 1), *flood(900)])
    site.define(SHOP.replace("top: 3", "top: 4"))
    assert "gate" not in site.hourly(NOON + 7200).err  # too few, and a recount judges nothing twice
    assert site.reconciled(*account) == (3, "passed", 901, 1, 0, 900)


@pytest.mark.slow
def test_churn_blocks_if_told_to_and_a_blocked_definition_does_not_take_over(site, monkeypatch):
    definition = SHOP + "gates: {min_events: 0, churn: {block: 0.6}}"
    site.define(definition)
    site.load([sale(n, item, 1) for n, item in enumerate("abc")])
    site.hourly(NOON)
    site.load([sale(n + 3, item, 9) for n, item in enumerate("xy")])
    result = site.attempt("batch", "hourly", "--as-of", iso(NOON + 60))
    assert "churn: a share of 0.667 left the boards' first 10 places, above 0.6" in result.err
    assert (result.status, list(site.scores())) == (1, ["a", "b", "c"])

    site.define(definition.replace("top: 3", "top: 4"))
    ranked = hourly.rank
    monkeypatch.setattr(
        hourly,
        "rank",
        lambda *given, **named: ranked(*given, **named).selectExpr(
            "chart", "window", "shop", "'[[2]]' _top", "_counts"
        ),
    )
    assert "ranks do not run 1, 2, 3 on 2 boards" in site.attempt("batch", "hourly", "--as-of", iso(NOON)).err
    assert len(generations(site.lake)) == 1


@pytest.mark.parametrize(
    ("chart", "top", "reason"),
    [
        ("sales", [[1, "a", "2"], [3, "b", "1"]], "ranks: ranks do not run 1, 2, 3 on 1 board"),
        ("sales", [[1, "a", "9"], [2, "b", "10"]], "order: scores are out of order on 1 board"),
        ("laps", [[1, "a", "10"], [2, "b", "9"]], "order: scores are out of order on 1 board"),
        ("sales", [[1, "a", "2"], [2, "a", "1"]], "items: an item is listed twice on 1 board"),
    ],
)
def test_a_broken_board_is_blocked(site, spark, chart, top, reason):
    site.define(SHOP + "  laps: {min: amount}")
    sound = [
        ("sales", [[1, "a", "10"], [2, "b", "9"], [3, "c", "9"]]),
        ("laps", [[1, "a", "-1"], [2, "b", "9"]]),
    ]
    rows = [(name, "all", None, json.dumps(entries), None) for name, entries in [*sound, (chart, top)]]
    with pytest.raises(BlockedError, match=f"Z: {reason}\\. "):
        keeper(site, spark).check_output(spark.createDataFrame(rows, rendered_schema(site.deployment)), None)


def test_the_input_gates_name_each_fault(site, spark):
    site.define(SHOP + "columns: {shop: store}\ngates: {volume: {block: 8}, duplicates: {block: 0.3}}")
    for hours, events in [(1, 9000), (2, 20_000), (3, 10_000)]:
        mark = Mark(MARK.as_of - hours * HOUR, 1, 0)
        record_reconciliation(
            site.lake, Reconciliation("hourly", mark, hours, Account(0, 0, 0, 0, 0, events))
        )
    events = spark.sql(
        "SELECT now() ts, '1' event_id, string(null) item_id, '' user_id, '' type, "
        "string(null) shop, 1.5d amount"
    )
    with pytest.raises(BlockedError) as blocked:
        keeper(site, spark).check_input(events, Account(0, 1000, 600, 400, 0, 1000))
    assert site.reconciled("findings")[0] in str(blocked.value)
    assert site.reconciled("findings")[0].split("; ") == [
        "schema: some new events have no item_id, and the log holds amount as DoubleType, not as decimal",
        "duplicates: 400 of 1,000 received, a share of 0.4, above 0.3",
        "volume: 1,000 events in the last hour, against a usual 10,000, a factor of 10.0, above 8",
        "fields: no new event has shop, which is read from 'store'",
    ]


def test_the_usual_volume_takes_three_passed_hours_of_the_last_day():
    def hour(ago, events, run=1):
        return {"run": run, "as_of": to_datetime(MARK.as_of - ago * HOUR), "last_hour": events}

    others = [
        hour(0, 900),
        hour(25, 900),
        hour(3, 900, run=None),
        hour(4, None),
        hour(1, 10),
        hour(1, 10),
        hour(2, 20),
    ]
    assert usual_volume(others, MARK.as_of) is None
    assert usual_volume([*others, hour(24, 500)], MARK.as_of) == 20
