import os
import re
import sys

from hitparade.core.console import note, progress, timed_messages, warn


def test_a_task_runs_when_nothing_reads_standard_error_any_more(monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    done = []
    with os.fdopen(writer, "w") as closed_pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", closed_pipe)
        with progress("Stopping the servers"):
            done.append("stopped")
    assert done == ["stopped"]


def test_a_stream_gives_each_message_its_time_and_a_command_does_not(capsys):
    with timed_messages():
        note("100% of \x1b[2J")
        warn("late")
    warn("late")
    lines = re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "TIME", capsys.readouterr().err).splitlines()
    assert lines == ["TIME INFO 100% of \\x1b[2J", "TIME WARNING late", "warning: late"]
