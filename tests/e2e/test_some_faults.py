"""A few of the faults of `make test-faults`."""

import random

import pytest

from support.faults.kinds import BRIEF, shard_killed, stream_killed
from support.faults.pipeline import running_pipeline
from support.faults.slips import BRIEF_SLIPS


@pytest.mark.slow
def test_nothing_is_lost_and_no_reader_sees_a_wrong_board(tmp_path, monkeypatch):
    rng = random.Random(1)
    with running_pipeline(tmp_path, monkeypatch, seed=1) as pipeline:
        for name in ("a poison message: deeply nested", "Redis restarted", "a task killed in mid-update"):
            BRIEF[name](pipeline, rng)
        for slip in BRIEF_SLIPS.values():
            slip(pipeline, rng)
        shard_killed(pipeline, rng)
        stream_killed("after the commit", pipeline, rng, checkpoint="older")
        assert pipeline.finish() > 6
