"""Sets, times and deletes reach the lake's tables, and come back from them unchanged."""

import json
from datetime import UTC, datetime

import pytest
from pyspark.sql import functions as F

from hitparade.config.model import DELETED
from hitparade.health.fields import stopped_fields
from hitparade.ingest.sifting.fingerprints import hashes
from hitparade.lake.catalog_history import attributes_at
from hitparade.lake.file_rows import logged_rows
from hitparade.lake.frames import read_table
from hitparade.lake.read_only import ReadOnlyLake
from support.site import NOON

CHART = (
    'timezone: America/New_York\nwindows: {all: {all_time: true}}\ncharts: {sales: {sum: 1, where: "%s"}}\n'
)
MUSIC = 'fields: {genres: {labels: " x "}, released: time}\ncolumns: {name: title}\n' + CHART % (
    "array_contains(genres, 'pop') and released is not null"
)


@pytest.mark.slow
def test_sets_and_times_reach_the_boards_from_files_kafka_and_the_catalog(site):
    site.define(MUSIC + "review: array_contains(genres, 'odd')\ngates: {min_events: 1}")
    site.stream(NOON)
    site.load(
        f"item_id,ts,genres,released\na,{NOON - 9},Pop x Rock,9999-12-31\nb,{NOON - 9},Rock,1965-01-01\n"
    )
    played = {"item_id": "a", "ts": NOON - 9, "genres": ["Pop"], "released": "2031-01-01T00:00Z"}
    others = [{"item_id": "c", "ts": NOON - 9}, played | {"genres": ["odd"]}, played | {"genres": [{}]}]
    site.send([each | {"event_id": n} for n, each in enumerate([played, *others])])
    site.run("catalog", "load", site.file("item_id,title,genres,released\nc,Intro,POP,1500-01-01\n"))
    site.stream(NOON)
    assert site.scores() == {"a": 2, "c": 1}
    assert "genres" not in site.hourly(NOON).err
    assert site.snapshot(NOON, "item_id", "score") == [("a", 2), ("c", 1)]
    assert [row["name"] for row in site.rows("catalog")] == ["Intro"]
    assert [row["reason"][:20] for row in site.rows("quarantine")] == ["genres has an object"]
    (held,) = json.loads(site.run("review", "--format", "json").out)
    assert (held["genres"], held["released"]) == (["odd"], "2031-01-01T00:00:00Z")
    noted = site.rows("file_rows")
    logged = hashes(logged_rows(site.lake, [noted[0]["digest"]]), site.deployment)["row_hash"]
    assert set(logged.to_pylist()) == {row["row_hash"] for row in noted}


@pytest.mark.release
def test_the_catalogs_history_restores_them_exactly(site, spark):
    site.define(MUSIC)
    times = ["2024-11-03T06:30:00.000001Z", "1800-01-01T00:00Z", "0001-01-01T00:00Z", "9999-12-31T23:59Z"]
    genres = ["a, b", '"\\', "null", "A X B"]
    items = [{"item_id": n, "genres": genres[n:], "released": time} for n, time in enumerate(times)]
    site.run("catalog", "load", site.file(items))

    def restored():
        rows = attributes_at(spark, site.lake, 1).select("item_id", "genres", F.unix_micros("released"))
        return sorted(map(tuple, rows.collect()))

    before = restored()
    assert before[0] == ("0", ["a, b", '"\\', "null", "a x b"], 1_730_615_400_000_001)
    site.run(
        "catalog", "load", site.file([{"item_id": n, "genres": "pop", "released": None} for n in range(5)])
    )
    assert restored() == [*before, ("4", None, None)]


@pytest.mark.release
def test_text_that_becomes_a_set_keeps_its_history(site, spark):
    site.define("fields: {genre: string, tags: strings}\n" + CHART % "genre = 'Pop'")
    site.load([{"item_id": "a", "ts": NOON, "genre": "Pop | rock|POP", "tags": ["A", "a"]}])
    site.run("catalog", "load", site.file("item_id,genre\na,Jazz|Soul\nb,Folk\n"))
    fields = 'fields: {genres: {labels: "|"}, marks: labels}\ncolumns: {genres: genre, marks: tags}\n'
    site.define(fields + CHART % "array_contains(genres, 'pop')")
    site.load([{"item_id": "b", "ts": NOON}])
    site.run("catalog", "load", site.file("item_id,genre\nb,Ska\n"))

    def of_items(rows, *names):
        return [tuple(row) for row in rows.orderBy("item_id").select(*names).collect()]

    events, catalog = (read_table(spark, site.lake, table) for table in ("events", "catalog"))
    assert of_items(events, "genres", "marks") == [(["pop", "rock"], ["a"]), (None, None)]
    assert of_items(catalog, "genres") == [(["jazz", "soul"],), (["ska"],)]
    assert of_items(attributes_at(spark, site.lake, 1), "genres") == [(["jazz", "soul"],), (["folk"],)]


@pytest.mark.slow
def test_deletes_are_stored_from_files_kafka_and_the_quarantine(site):
    chart = (
        "duplicates: latest\nreview: n is null\ngates: {min_events: 1}\nfields: {n: integer}\n"
        + CHART % "n > 0"
    )
    site.define(chart)
    site.stream(NOON)
    site.load([{"event_id": "1", "item_id": "a", "ts": NOON - 9, "n": 1}])
    site.hourly(NOON)
    delete = {"__deleted": "true", "__ts_ms": NOON * 1000}
    site.load([delete | {"event_id": "1"}])
    site.send([delete | {"event_id": "2"}])
    site.stream(NOON)
    assert "no new event has" not in site.hourly(NOON + 3600).err
    assert not list(stopped_fields(ReadOnlyLake(site.lake.folder, site.deployment)))
    path = site.file(f"event_id,key,item_id,ts,__deleted\n4,,a,{NOON},true\n,3,a,{NOON},true\n")
    assert "the delete names no event" in site.run("load", path).err
    site.define(chart + "columns: {event_id: key}")
    site.run("quarantine", "replay")
    noon = datetime.fromtimestamp(NOON, UTC)
    deletes = [(row["event_id"], row["ts"], row["_held"]) for row in site.rows("events") if row[DELETED]]
    assert sorted(deletes) == [(name, noon, False) for name in "1234"]
