"""`hitparade`, which kills itself and its JVM at the step that the file in DIE_AT names.

CLOCK_AHEAD sets its clock forward by that many seconds.
"""

import os
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import psutil

from hitparade.cli.main import main
from hitparade.core import clock

# It dies when the function returns.
STEPS = {
    "stream": {
        "before the commit": "lake.log:EventLog._quarantine_files",
        "after the commit": "lake.log:EventLog._commit_files",
        "before the checkpoint": "streaming.intake:Intake._append",
        "before the boards": "streaming.live:LiveBoards.advance",
        "after the boards": "streaming.live:LiveBoards.publish",
    },
    "batch": {
        "after the standings": "batch.hourly:write_standings",
        "after the snapshot": "batch.closings:Closer.store_snapshot",
        "after the record": "batch.hourly:record_run",
        "after the boards": "batch.hourly:publish",
    },
}

# The Python worker of a task dies there, once, and Spark runs the task again.
TASK_STEPS = ("between two shards", "after its last shard", "after it has fed a recount")


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _arm(step, target, order):
    module, _, path = target.partition(":")
    *classes, name = path.split(".")
    owner = import_module(f"hitparade.{module}")
    owner = getattr(owner, classes[0]) if classes else owner
    original = getattr(owner, name)

    def mortal(*arguments, **options):
        result = original(*arguments, **options)
        if order.exists() and order.read_text() == step:
            kill_tree(os.getpid())
        return result

    setattr(owner, name, mortal)


def _arm_tasks(order):
    """These run on the executors, which get them by value and import the modules unchanged."""
    from hitparade.streaming import feeds, tap
    from hitparade.streaming.shards.wire import Shards

    def is_due(step):
        with suppress(FileNotFoundError):
            if order.read_text() == step:
                order.unlink()
                return True

    def mortal_stage(directory, *arguments):
        call = Shards.call

        def mortal_call(self, shard, *rest):
            reply = call(self, shard, *rest)
            if is_due(TASK_STEPS[shard > 0]):
                os._exit(1)
            return reply

        Shards.call = mortal_call
        try:
            return import_module("hitparade.streaming.tap")._stage(directory, *arguments)
        finally:
            Shards.call = call

    def mortal_send(*arguments):
        for batch in import_module("hitparade.streaming.feeds")._send(*arguments):
            if batch["sent"][0].as_py() and is_due(TASK_STEPS[2]):
                os._exit(1)
            yield batch

    tap._stage = mortal_stage
    feeds._send = mortal_send


if __name__ == "__main__":
    if sys.argv[1] == "stream":
        _arm_tasks(Path(os.environ["DIE_AT"]))
    for step, target in STEPS.get(sys.argv[1], {}).items():
        _arm(step, target, Path(os.environ["DIE_AT"]))
    if ahead := int(os.environ.get("CLOCK_AHEAD", 0)):
        clock.time = SimpleNamespace(time_ns=lambda: time.time_ns() + ahead * 10**9)
    sys.exit(main())
