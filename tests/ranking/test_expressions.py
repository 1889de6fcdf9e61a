import json
from decimal import Decimal

import pytest

from hitparade.config.loader import parse_deployment
from hitparade.core.errors import InputError
from hitparade.ranking.expressions import check_expressions
from support.site import NOON

HEAD = "fields: {n: integer, note: string}\nwindows: {all: {all_time: true}}\ncharts:\n"


def deployment(key, sql):
    return parse_deployment(f"name: x\n{HEAD}  c: {json.dumps({'sum': '1', key: sql})}", "f.yaml")


@pytest.mark.parametrize(
    ("key", "sql", "message"),
    [
        ("sum", "nn + 1", "unknown field 'nn'; did you mean 'n'?"),
        ("sum", "log_position", "unknown field 'log_position'"),
        ("sum", "n +", "does not compile"),
        ("sum", "nope(n)", "does not compile"),
        ("sum", "note", "gives string, not a number"),
        ("where", "n", "gives bigint, not true or false"),
        ("sum", "rand()", "not deterministic"),
        ("where", "ts > now() - INTERVAL 1 DAY", "not deterministic"),
        ("where", "ts > current_date", "not deterministic"),
        ("where", "ts > TIMESTAMP 'yesterday'", "not deterministic"),
        ("sum", "unix_timestamp() - n", "not deterministic"),
        ("where", "reflect('java.lang.System', 'getenv', 'HOME') = note", "not deterministic"),
        ("sum", "sum(n)", "one event at a time"),
        ("sum", "row_number() OVER (ORDER BY n)", "one event at a time"),
        ("sum", "explode(array(n, n))", "one event at a time"),
        ("sum", "(SELECT 1)", "one event at a time"),
    ],
)
def test_an_expression_that_cannot_work_is_refused_with_its_place(spark, key, sql, message):
    with pytest.raises(InputError, match=rf"^f.yaml:5:\d+: charts.c.{key}: ") as refusal:
        check_expressions(spark, deployment(key, sql))
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_failure_leaves_the_event_out_of_that_chart_only(spark, offline):
    offline.define(
        HEAD
        + "  ratio: {sum: 12 / n}\n  again: {sum: 12 / n + 1}\n  count: {sum: 1}\n"
        + "  cast: {where: \"cast(note AS int) > 0 OR note = 'select today'\", sum: 1}\n"
        + "  square: {max: n * n}\n  root: {min: sqrt(n - 1)}\n"
    )
    events = [
        {"item_id": item, "n": n, "note": note, "ts": NOON}
        for item, n, note in [("zero", 0, "1"), ("four", 4, "x"), ("huge", 2**62, "0")]
    ]
    assert offline.rank(events) == {
        ("ratio", "all"): [("four", 3)],
        ("again", "all"): [("four", 4), ("huge", 1)],
        ("count", "all"): [("four", 1), ("huge", 1), ("zero", 1)],
        ("cast", "all"): [("zero", 1)],
        ("square", "all"): [("four", 16), ("zero", 0)],
        ("root", "all"): [("four", Decimal("1.732051")), ("huge", 2**31)],
    }
    assert "ratio leaves out 1 event: `12 / n` fails" in offline.run("rank", offline.file(events)).err
