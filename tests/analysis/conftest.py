import pytest

from support.archive import build_archive


@pytest.fixture(scope="session")
def _archive(spark, stack, tmp_path_factory):
    return build_archive(spark, stack, tmp_path_factory.mktemp("quick"))


@pytest.fixture
def archive(_archive, site):
    """`site` points the environment at the same home."""
    return _archive
