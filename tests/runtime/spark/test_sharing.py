import os
import subprocess
import sys

import pytest

from hitparade.runtime.spark.sharing import give_way, heap_gigabytes


@pytest.mark.parametrize(
    ("total", "available", "heap"), [(64, 60, 8), (16, 15, 5), (24, 9, 6), (24, 1, 2), (4, 4, 2)]
)
def test_the_heap_leaves_room_for_what_runs_already(total, available, heap):
    assert heap_gigabytes(total << 30, available << 30) == heap


def test_a_job_that_gives_way_passes_that_on_to_its_workers_and_not_to_its_caller():
    before = os.nice(0)
    job = "import subprocess; input(); subprocess.run(['nice'])"
    with subprocess.Popen(
        [sys.executable, "-c", job], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        give_way(process.pid)
        niceness, _ = process.communicate(b"\n")
    assert int(niceness) == max(before, 10)
    assert os.nice(0) == before
