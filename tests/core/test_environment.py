"""Secrets in files, and logs in JSON."""

import json

import pytest

from hitparade import InputError
from hitparade.core.environment import secret
from hitparade.core.home import Home
from support.service import bearer, serving


@pytest.mark.parametrize("content", [b"s3cret", b"s3cret\n", b"\xef\xbb\xbfs3cret\r\n"])
def test_a_secret_is_read_from_its_file(tmp_path, monkeypatch, content):
    (tmp_path / "secret").write_bytes(content)
    monkeypatch.setenv("HITPARADE_REDIS_URL_FILE", str(tmp_path / "secret"))
    assert Home.from_environment().redis_url == "s3cret"


def test_a_missing_empty_or_doubled_secret_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN_FILE", str(tmp_path / "secret"))
    with pytest.raises(InputError, match="TOKEN_FILE: cannot read"):
        secret("TOKEN")
    (tmp_path / "secret").write_text(" \n")
    with pytest.raises(InputError, match="is empty"):
        secret("TOKEN")
    monkeypatch.setenv("TOKEN", "other")
    with pytest.raises(InputError, match="not both"):
        secret("TOKEN")


def test_the_service_takes_a_token_from_a_file_and_logs_json(site):
    variables = {"HITPARADE_READ_TOKEN_FILE": str(site.file("read-s3cret\n")), "HITPARADE_LOG_FORMAT": "json"}
    with serving(site, env=variables) as http:
        assert [http.get("/metrics", headers=bearer(role)).status_code for role in (None, "read")] == [
            401,
            200,
        ]
    lines = list(map(json.loads, http.log.read_text().splitlines()))
    assert {"level": "info", "message": f"Serving {site.name}. Ctrl-C stops it."}.items() <= lines[1].items()


def test_an_error_of_several_lines_is_one_object(offline, monkeypatch):
    monkeypatch.setenv("HITPARADE_LOG_FORMAT", "json")
    (line,) = offline.attempt("load", "no\nsuch file").err.splitlines()
    assert (json.loads(line)["level"], "no\nsuch file" in json.loads(line)["message"]) == ("error", True)
