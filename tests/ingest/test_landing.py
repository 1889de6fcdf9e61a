"""A folder in which files keep landing, in Kafka's place."""

import json
from contextlib import closing

import pytest

from hitparade import InputError
from hitparade.config.loader import parse_deployment
from hitparade.health.source_lag import source_lag
from hitparade.ingest import landing
from hitparade.ingest.landing import Landing
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming.loop import run_ticks
from support.site import NOON, SHOP, iso, wait_for

HEADER = "item_id,amount,ts\n"


def row(item, amount, age):
    return f"{item},{amount},{NOON - age}\n"


@pytest.fixture
def folder(site, spark):
    site.define(SHOP + "source: {folder: landing, quiet_for: 1s}\n")
    use_deployment(spark, site.deployment)
    (folder := site.folder / "landing").mkdir()
    return folder


def take(site, spark, pause=lambda _: None):
    return sum(each.events for each in Landing(spark, site.lake, site.deployment.source).take(pause))


def refusals(site):
    return [
        each
        for each in json.loads(site.run("status", "--format", "json").out)["problems"]
        if "refused" in each
    ]


def test_each_row_counts_once_and_a_bad_file_holds_up_no_other(site, folder, spark, monkeypatch):
    (folder / "one.csv").write_text(HEADER + row("a", 1, 90) + row("a", 1, 90))
    (folder / "bad.csv").write_text("what,when\nb,now\n")
    for name, text in {"empty.csv": "", "header.csv": HEADER, ".partial.csv": "x", "_SUCCESS": "x"}.items():
        (folder / name).write_text(text)
    said = site.hourly(NOON).err
    assert (site.scores(), "bad.csv is refused until it changes" in said) == ({"a": 2}, True)
    assert f"1 refused file, such as {folder}/bad.csv" in refusals(site)[0]

    (folder / "bad.csv").write_text(HEADER + row("b", 5, 500))
    (folder / "copy.csv").write_text((folder / "one.csv").read_text())
    with (folder / "one.csv").open("a") as grown:
        grown.write(row("a", 1, 80))
    assert (source_lag(site.lake).messages, take(site, spark), source_lag(site.lake).messages) == (3, 2, 0)
    assert (refusals(site), len(site.rows("events"))) == ([], 4)
    monkeypatch.setattr(landing, "stage", lambda *_: pytest.fail("a file is read again"))
    assert take(site, spark) == 0


@pytest.mark.slow
def test_a_file_is_left_while_it_is_written_and_after_it_was_unloaded(site, folder, spark):
    (file := folder / "one.csv").write_text(HEADER + f"a,12,{NOON // 10}")
    assert take(site, spark, lambda _: file.write_text(HEADER + row("a", 12, 60))) == 0
    assert take(site, spark) == 1
    site.run("unload", file, "--as-of", iso(NOON))
    assert (take(site, spark), site.scores()) == (0, {})


@pytest.mark.slow
def test_a_line_that_was_taken_half_written_is_noticed_and_replaced(site, folder, spark):
    (whole := folder / "whole.csv").write_text(f"item_id,ts,amount\nb,{NOON - 500},5")
    (cut := folder / "cut.csv").write_text(f"event_id,item_id,ts,amount\ne1,a,{NOON - 60},12")
    assert take(site, spark) == 2
    whole.write_text(whole.read_text() + f"\nb,{NOON - 400},1")
    cut.write_text(cut.read_text() + "3\n")
    assert (take(site, spark), take(site, spark)) == (1, 0)
    assert f"1 refused file, such as {cut}" in refusals(site)[0]
    site.run("load", "--replace", cut, "--as-of", iso(NOON))
    assert (take(site, spark), refusals(site), site.scores()) == (0, [], {"a": 123, "b": 6})


@pytest.mark.slow
def test_a_job_that_dies_after_its_append_leaves_no_row_to_count_twice(site, folder, spark, monkeypatch):
    (folder / "one.csv").write_text(HEADER + row("a", 1, 90))
    with monkeypatch.context() as patch:
        patch.setattr("hitparade.ingest.loading.record_loads", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            take(site, spark)
    site.hourly(NOON)
    assert site.scores() == {"a": 1}


@pytest.mark.slow
def test_the_stream_takes_files_as_they_land(site, folder, spark):
    with closing(run_ticks(spark, site.lake, site.home)) as ticks:
        for number, total in ((1, 1), (2, 3)):
            (folder / f"{number}.csv").write_text(HEADER + row("a", number, 100 * number))
            wait_for(lambda: next(ticks).events, "the file", 120)
            assert site.scores() == {"a": total}


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("source: {}", "exactly one of table, folder"),
        ("source: {table: a, overlap: keep}", "'overlap' is for a `folder`"),
        ("source: {folder: 'hdfs://x/y'}", "must be a folder or s3://"),
        ("source: {table: a}\nkafka: {format: avro, schema: a.avsc}", "takes Kafka's place"),
    ],
)
def test_a_bad_source_is_refused(section, message):
    with pytest.raises(InputError, match=message):
        parse_deployment(f"name: shop{SHOP}{section}")
