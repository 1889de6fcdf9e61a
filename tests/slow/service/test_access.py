import socket

import psutil

from support.boards import put_boards
from support.processes import has_ended, listening
from support.service import serving
from support.site import SHOP, sale, wait_for

TOKENS = {f"HITPARADE_{role.upper()}_TOKEN": f"{role}-s3cret" for role in ("read", "write", "admin")}
CHART = "/v1/charts?chart=sales&window=all"


def bearer(role):
    return {"authorization": f"Bearer {role}-s3cret"} if role else {}


def test_each_token_opens_its_own_routes_and_none_is_logged(site, spark):
    site.define(SHOP + "service: {private: true}")
    put_boards(spark, site, {"all": ["a"]})
    assert site.lake
    with serving(site, env=TOKENS) as http:
        calls = {
            "read": lambda headers: http.get(CHART, headers=headers),
            "write": lambda headers: http.post("/v1/events", json=sale(1, "a", 1), headers=headers),
            "admin": lambda headers: http.get("/v1/admin/quarantine", headers=headers),
        }
        for needed, call in calls.items():
            assert call(bearer(needed)).is_success
            assert {call(bearer(role)).status_code for role in calls if role != needed} == {403}
            assert {call(bearer(role)).status_code for role in (None, "wrong")} == {401}
        assert calls["read"](bearer("read")).headers["cache-control"].startswith("private")
        paths = http.get("/openapi.json").json()["paths"]
        for path, methods in paths.items():
            status = http.request(next(iter(methods)), path).status_code
            assert (status == 401) == (path not in ("/healthz", "/readyz")), path
    assert "s3cret" not in http.log.read_text()


def test_with_no_tokens_it_is_on_loopback_with_admin_closed_and_other_sites_cannot_post(site):
    with serving(site, "--workers", "2") as http:
        workers = psutil.Process(http.process.pid).children()
        assert listening([psutil.Process(http.process.pid), *workers]) == {"127.0.0.1"}
        assert "HITPARADE_ADMIN_TOKEN" in http.get("/v1/admin/quarantine").json()["error"]
        for origin, status in {"https://shop.example": 403, str(http.base_url).rstrip("/"): 202}.items():
            assert (
                http.post("/v1/events", json=sale(1, "a", 1), headers={"origin": origin}).status_code
                == status
            )
        http.process.kill()
        wait_for(lambda: all(map(has_ended, workers)), "the workers to end with their supervisor")


def test_it_refuses_to_start_unsafely_or_on_a_port_that_is_taken(site):
    exposed = site.attempt("serve", "--host", "0.0.0.0")
    assert (exposed.status, "HITPARADE_WRITE_TOKEN" in exposed.err) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in site.attempt("serve", "--port", taken.getsockname()[1]).err
    site.define(SHOP + "service: {private: true}")
    assert "set HITPARADE_READ_TOKEN" in site.attempt("serve").err
