"""Every kind of fault, in an order that the seed picks."""

import os
import random
import subprocess
import time
import traceback

import pytest

from support.faults.kinds import BRIEF, LENGTHY, batch_stopped, two_batches
from support.faults.pipeline import running_pipeline
from support.faults.slips import BRIEF_SLIPS, LENGTHY_SLIPS

pytestmark = pytest.mark.release

FAULTS = 50


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_nothing_is_lost_and_no_reader_sees_a_wrong_board(tmp_path, small_disk, monkeypatch):
    rng = random.Random(seed := int(os.environ.get("FAULT_SEED", 1)))
    brief = list((BRIEF | BRIEF_SLIPS).items())
    faults = [*LENGTHY.items(), *LENGTHY_SLIPS.items(), *brief]
    faults += rng.choices(brief, k=FAULTS - len(faults) - 2)
    rng.shuffle(faults)
    # The last one also shows that a rerun succeeds, after the jobs that were killed or found the disk full.
    faults = [
        ("the batch stopped for a day", batch_stopped),
        *faults,
        ("two batch jobs at once", two_batches),
    ]
    failures = []
    with running_pipeline(tmp_path, monkeypatch, seed, small_disk) as pipeline:
        for number, (name, fault) in enumerate(faults, start=1):
            started = time.monotonic()
            try:
                fault(pipeline, rng)
                pipeline.settle()
            except Exception:
                # The run is long, so it goes on to show every failure.
                traceback.print_exc()
                failures.append(name)
                pipeline.stream.kill()
                pipeline.stream = pipeline.start("stream")
                pipeline.settle()
            print(f"{number:>3}  {name} ({time.monotonic() - started:.0f} s)", flush=True)
        boards = pipeline.finish()
        print(f"{len(pipeline.traffic.acknowledged):,} events acknowledged, {boards:,} boards seen")
    assert (failures, boards > FAULTS) == ([], True)
