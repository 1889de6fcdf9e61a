import os

import pytest

from hitparade.runtime.spark.slots import hurried_slots, local_cores, with_background_slots


@pytest.mark.parametrize(("quota", "cores"), [("150000 100000\n", 2), ("max 100000\n", 64), (None, 64)])
def test_a_containers_quota_limits_the_cores(quota, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    if quota:
        (tmp_path / "cpu.max").write_text(quota)
    assert local_cores(tmp_path / "cpu.max") == cores


@pytest.mark.parametrize(("cores", "master"), [(2, "local[3,4]"), (16, "local[20,4]")])
def test_background_slots_come_on_top_of_the_cores(cores, master):
    assert with_background_slots(cores) == {"spark.master": master, "spark.default.parallelism": str(cores)}


def test_hurried_work_leaves_a_slot_for_the_ticks():
    assert [hurried_slots(cores, is_local=True) for cores in (1, 2, 16)] == [1, 2, 8]
    assert [hurried_slots(cores, is_local=False) for cores in (1, 2, 3, 16)] == [1, 1, 2, 8]
