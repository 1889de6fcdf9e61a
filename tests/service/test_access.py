"""Who may call what."""

import signal
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import psutil
import pytest

from support.boards import put_boards
from support.feed import FEED_ROUTES
from support.processes import has_ended, listening
from support.service import bearer, opened, serving, statuses, tokens
from support.site import SHOP, sale, wait_for

CHART = "/v1/charts?chart=sales&window=all"
PROBES = {"GET /healthz", "GET /readyz"}
EVERY_KIND = (
    SHOP.replace("fields: {", "fields: {n: integer, ")
    + "  tally: {sum: n, windows: [all], every_item: true}\n"
)
CHECKED = "service: {popular: {chart: sales, permission: {callable: 'operator:eq'}}}"


def test_each_token_opens_its_own_routes_and_none_is_logged(site, spark):
    site.define(EVERY_KIND + "service: {popular: {chart: sales, permission: public}}")
    put_boards(spark, site, {"all": ["a"]})
    assert site.lake
    with serving(site, "--open", env=tokens("read", "write", "admin", "feed")) as http:
        calls = {
            "read": lambda headers: http.get(CHART, headers=headers),
            "write": lambda headers: http.post("/v1/events", json=sale(1, "a", 1), headers=headers),
            "admin": lambda headers: http.get("/v1/admin/quarantine", headers=headers),
            "feed": lambda headers: http.get("/v1/popular?scope=fr", headers=headers),
        }
        for needed, call in calls.items():
            assert call(bearer(needed)).is_success
            assert {call(bearer(role)).status_code for role in calls if role != needed} == {403}
            assert {call(bearer(role)).status_code for role in (None, "wrong")} == {401}
        paths = http.get("/openapi.json", headers=bearer("read")).json()["paths"]
        assert opened(http, paths) == PROBES
        assert opened(http, paths, "feed") == PROBES | FEED_ROUTES
    assert "s3cret" not in http.log.read_text()


def test_a_read_token_alone_makes_reads_and_the_reference_private(site, spark):
    put_boards(spark, site, {"all": ["a"]})
    with serving(site, env=tokens("read")) as http:
        for path in (CHART, "/v1/manifest", "/metrics", "/openapi.json", "/docs"):
            refused = http.get(path)
            answered = http.get(path, headers=bearer("read"))
            assert (refused.status_code, answered.status_code) == (401, 200), path
            assert (refused.headers["cache-control"], "sales" in refused.text) == ("no-store", False)
            if (control := answered.headers["cache-control"]) != "no-store":
                assert control.startswith("private"), path
                assert "Authorization" in answered.headers["vary"]
            assert http.get(path, headers={"if-none-match": "*"}).status_code == 401
        assert ("Read token" in http.get("/docs").text, http.get("/").status_code) == (True, 200)
        assert "valid" not in http.get("/v1/chart").json()
        assert "GET /v1/charts" in http.get("/v1/chart", headers=bearer("read")).json()["valid"]


def test_with_no_tokens_anyone_reads_and_nobody_writes(site):
    site.define(EVERY_KIND)
    with serving(site) as http:
        found = statuses(http, http.get("/openapi.json").json()["paths"])
        closed = {route for route in found if route.startswith("POST") or "/admin/" in route}
        assert {route for route, status in found.items() if status in (401, 403)} == closed
        assert {"POST /v1/counters/{id}/increment", "POST /v1/leaderboards/{chart}/scores"} < closed
        refusal = http.post("/v1/events", json=sale(1, "a", 1)).json()["error"]
        assert ("HITPARADE_WRITE_TOKEN" in refusal, "--open" in refusal) == (True, True)


def test_a_trial_takes_writes_on_loopback_but_not_from_other_sites_and_keeps_admin_closed(site):
    with serving(site, "--open", "--workers", "2") as http:
        workers = psutil.Process(http.process.pid).children()
        assert listening([psutil.Process(http.process.pid), *workers]) == {"127.0.0.1"}
        assert "HITPARADE_ADMIN_TOKEN" in http.get("/v1/admin/quarantine").json()["error"]
        for origin, status in {"https://shop.example": 403, str(http.base_url).rstrip("/"): 202}.items():
            posted = http.post("/v1/events", json=sale(1, "a", 1), headers={"origin": origin})
            assert posted.status_code == status
        http.process.kill()
        wait_for(lambda: all(map(has_ended, workers)), "the workers to end with their supervisor")


@pytest.mark.parametrize(
    ("settings", "variables", "options", "message"),
    [
        ("", {}, ["--open", "--host", "0.0.0.0"], "--open is for a trial on this machine"),
        ("service: {private: true}", {}, ["--open"], "set HITPARADE_READ_TOKEN"),
        ("service: {private: false}", tokens("read"), [], "HITPARADE_READ_TOKEN is set"),
        ("service: {popular: {chart: sales}}", tokens("feed"), [], "`permission: public`"),
        (CHECKED, tokens("read"), [], "set HITPARADE_FEED_TOKEN"),
        (CHECKED, {}, ["--open"], "set HITPARADE_FEED_TOKEN"),
        (CHECKED, tokens("read") | {"HITPARADE_FEED_TOKEN": "read-s3cret"}, [], "must differ"),
    ],
)
def test_it_refuses_to_start_unsafely(offline, monkeypatch, settings, variables, options, message):
    offline.define(SHOP + settings)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    refusal = offline.attempt("serve", *options)
    assert (refusal.status, message in refusal.err) == (2, True), refusal.err


def test_it_says_that_its_port_is_taken(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in site.attempt("serve", "--port", taken.getsockname()[1]).err


def test_history_reads_that_fill_their_queue_leave_room_for_the_admin_routes(site):
    assert site.lake
    paths = ["/v1/history?chart=sales&window=all"] * 100 + ["/v1/admin/quarantine", "/v1/admin/moderation"]
    with serving(site, env=tokens("admin")) as http, ExitStack() as stack:
        links = [stack.enter_context(closing(HTTPConnection("127.0.0.1", http.base_url.port))) for _ in paths]
        http.process.send_signal(signal.SIGSTOP)  # so that all the requests arrive at once
        try:
            for link, path in zip(links, paths, strict=True):
                link.request("GET", path, headers=bearer("admin"))
        finally:
            http.process.send_signal(signal.SIGCONT)
        *history, quarantine, moderation = (link.getresponse().status for link in links)
    assert (503 in history, quarantine, moderation) == (True, 200, 200)
