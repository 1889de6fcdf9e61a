import os
import subprocess
import sys
from pathlib import Path

import pytest

from hitparade.core.home import cache_folder
from hitparade.runtime.downloads.programs import java_home
from hitparade.runtime.spark.archive import ClassArchive
from support.site import wait_for

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.slow
def test_a_later_job_uses_the_classes_that_a_first_rank_saved_after_it_returned(tmp_path, monkeypatch):
    java = java_home()
    for entry in set(cache_folder().iterdir()) - {cache_folder() / "archives"}:
        (tmp_path / entry.name).symlink_to(entry)
    monkeypatch.setenv("HITPARADE_CACHE", str(tmp_path))
    rank = [sys.executable, "-m", "hitparade", "rank", EXAMPLES / "shop.csv", "-c", EXAMPLES / "shop.yaml"]
    assert "kettle" in subprocess.check_output(rank, env=os.environ, text=True)

    wait_for(lambda: ClassArchive(java, [], may_save=False).options(), "the archive")
    (archive,) = (tmp_path / "archives").iterdir()
    assert ClassArchive(java, [], may_save=True).options() == [f'"-XX:SharedArchiveFile={archive}"']
    assert archive.stat().st_size > 50_000_000


def test_what_a_killed_jvm_left_is_removed_and_does_not_stop_the_next_from_saving(tmp_path, monkeypatch):
    java = java_home()
    monkeypatch.setenv("HITPARADE_CACHE", str(tmp_path))
    assert ClassArchive(java, [], may_save=True).is_saving
    (log,) = (tmp_path / "archives").iterdir()
    log.write_text("Written dynamic archive")
    (cut_off := log.with_name("files-0.1")).touch()
    for file in (log, cut_off):
        os.utime(file, (0, 0))
    assert ClassArchive(java, [], may_save=True).is_saving
    assert not cut_off.exists()
