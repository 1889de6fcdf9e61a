from itertools import count

import pytest

from support.news import MUSIC, SECRET, listening
from support.site import Site

_numbers = count(1)


@pytest.fixture
def music(stack, tmp_path, monkeypatch):
    """A deployment on the shared servers, which starts no Spark."""
    monkeypatch.setenv("HITPARADE_HOME", str(stack.folder))
    return Site(f"music{next(_numbers)}", tmp_path, stack, MUSIC)


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("HITPARADE_WEBHOOK_SECRET", SECRET)
    with listening() as server:
        yield server
