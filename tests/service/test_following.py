"""A running service follows the deployment file once boards are published under it."""

from itertools import count

import httpx
import psutil
import pytest

from support.boards import LONG_BOARDS, put_boards
from support.feed import items, permission_server
from support.service import bearer, serving, tokens
from support.site import NOON, wait_for

VISITS = """
windows:
  all: {all_time: true}
charts:
  visits: {sum: 1}
"""
SALES = "/v1/charts?chart=sales&window=all&shop=us"


@pytest.fixture
def publish(site, spark):
    seconds = count(NOON)

    def under(definition, **boards):
        site.define(definition)
        put_boards(spark, site, boards, next(seconds))

    return under


def charts(http, role=None):
    manifest = http.get("/v1/manifest", headers=bearer(role)).json()
    return [chart["name"] for chart in manifest.get("charts", [])]


def workers_of(http):
    children = psutil.Process(http.process.pid).children()
    return [child for child in children if "--multiprocessing-fork" in child.cmdline()]


def each_worker(http):
    """Yields a client that only one of the two workers can answer, for each in turn."""
    for other in workers_of(http):
        other.suspend()
        try:
            with httpx.Client(base_url=http.base_url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            other.resume()


def test_every_worker_serves_and_admits_under_the_published_file_and_under_no_other(site, publish):
    def post(client, **event):
        return client.post("/v1/events", json=event)

    publish(VISITS)
    with serving(site, "--open", "--workers", "2") as http:
        assert post(http, item_id="a", amount="much").status_code == 202
        publish(LONG_BOARDS, us=["a"])
        for worker in each_worker(http):
            wait_for(lambda worker=worker: charts(worker) == ["sales"], "the new charts", 60)
            assert items(worker.get(SALES)) == ["a"]
            assert worker.get("/v1/charts?chart=visits&window=all").status_code == 404
            assert "visits" not in worker.get("/openapi.json").text
            assert post(worker, sku="a", amount="much").json()["field"] == "amount"
            assert post(worker, sku="a", amount=1).status_code == 202

        # Neither a column nor a topic is part of the definition.
        moved = LONG_BOARDS.replace("sku", "isbn") + f"kafka: {{topics: [{site.name}.moved]}}"
        publish(moved, us=["a"])
        wait_for(lambda: post(http, isbn="a").status_code == 202, "the new column", 60)
        assert [p.end_offset for p in site.broker.existing_partitions() if p.end_offset] == [1]

        # Some other copy of the file is published, and this one is first a draft and then broken.
        path = site.config
        site.config = site.folder / "elsewhere.yaml"
        path.write_text(f"name: {site.name}\n{VISITS.replace('visits', 'draft')}")
        publish(moved.replace("top: 50", "top: 40"), us=["b"])
        wait_for(lambda: "is not the file" in http.log.read_text(), "a word of the draft", 60)
        path.write_text("charts: [")
        wait_for(lambda: "not valid YAML" in http.log.read_text(), "a word of the broken file", 60)
        for worker in workers_of(http):
            worker.kill()
        with httpx.Client(base_url=http.base_url, timeout=120, trust_env=False) as replacement:
            assert (charts(replacement), items(replacement.get(SALES))) == (["sales"], ["b"])
            assert post(replacement, isbn="a").status_code == 202
            path.write_text(site.config.read_text())
            wait_for(lambda: '"length":40' in replacement.get("/v1/manifest").text, "the mended file", 60)


def test_following_closes_what_the_new_file_closes_and_opens_nothing(site, publish):
    def follow(length, settings):
        publish(LONG_BOARDS.replace("top: 50", f"top: {length}") + f"service: {settings}", us=["a", "b"])
        wait_for(lambda: http.log.read_text().count("Now serving") == length, "the new file", 60)

    def popular(viewer):
        return http.get(f"/v1/popular?scope=us&viewer={viewer}", headers=bearer("feed"))

    publish(LONG_BOARDS, us=["a", "b"])
    with serving(site, env=tokens("feed")) as http, permission_server() as (url, _):
        assert items(http.get(SALES)) == ["a", "b"]
        follow(1, "{popular: {chart: sales}}")
        wait_for(lambda: http.get(SALES).status_code == 403, "the boards to close", 60)
        assert popular("nobody").status_code == 404

        follow(2, f"{{popular: {{chart: sales, permission: {{url: '{url}', timeout: 1m}}}}}}")
        wait_for(lambda: popular("nobody").status_code == 200, "the feed", 60)
        assert items(popular("nobody")) == []

        follow(3, "{private: false}")
        wait_for(lambda: popular("nobody").status_code == 404, "the feed to go", 60)
        assert http.get(SALES).status_code == 403

        follow(4, "{private: false, popular: {chart: sales, permission: public}}")
        wait_for(lambda: popular("nobody").status_code == 200, "the feed to come back", 60)
        assert (items(popular("nobody")), http.get(SALES).status_code) == ([], 403)
    assert "until a restart" in http.log.read_text()
