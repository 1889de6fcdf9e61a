"""A job that names another lake than the one whose boards Redis has."""

import shutil

import pytest

from support.site import NOON, iso, sale


@pytest.mark.slow
def test_another_lake_is_refused_before_any_write_until_it_takes_over(site, tmp_path, monkeypatch):
    site.load([sale(1, "a", 3)])
    site.hourly(NOON)
    own = site.home.lake
    other = tmp_path / "other"
    copy = tmp_path / "copy"
    shutil.copytree(own / site.name, copy / site.name)
    events = site.file([sale(2, "b", 1)])
    before = site.top("sales", "all")

    def assert_refused(lake, *commands):
        monkeypatch.setenv("HITPARADE_LAKE", str(lake))
        for words in commands:
            status, _, error = site.attempt(*words)
            assert (status, "--take-over" in error) == (2, True), (words, error)
        assert "--take-over" in site.attempt("status", "--check").err

    assert_refused(other, ["batch", "hourly"], ["stream", "--once"], ["load", events])
    assert_refused(other, ["send", site.file([sale(None, "b", 1)])])
    assert_refused(copy, ["rebuild"], ["moderate", "hide", "a", "--why", "a trial"])
    site.redis.delete(f"{site.name}:lake")  # As release 0.1.0 has left it.
    assert_refused(other, ["batch", "nightly"])
    assert (other.exists(), site.top("sales", "all")) == (False, before)

    site.run("stream", "--once", "--take-over", "--as-of", iso(NOON))
    assert site.scores() == {}
    assert_refused(own, ["batch", "hourly"])
    site.run("rebuild", "--take-over", "--as-of", iso(NOON))
    assert site.scores() == {"a": 3}

    shutil.rmtree(copy)
    copy.mkdir()
    shutil.move(own / site.name, copy / site.name)
    monkeypatch.setenv("HITPARADE_LAKE", str(copy))
    site.run("moderate", "hide", "a", "--why", "the lake was moved, not copied")
    assert site.scores() == {}
