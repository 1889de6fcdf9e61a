import os
import sys

from hitparade.core.console import progress


def test_a_task_runs_when_nothing_reads_standard_error_any_more(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    done = []
    with os.fdopen(writer, "w") as closed_pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", closed_pipe)
        with progress("Stopping the servers"):
            done.append("stopped")
    assert done == ["stopped"]
