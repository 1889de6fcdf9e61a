"""`hitparade` on a clock that is set back, so that a window's step ends when the benchmark is ready for it.

Steps end on the quarters and hours of the clock, and preparing a run takes many minutes that vary.
The clock runs at its usual speed. Kafka and Redis keep the real one.
"""

import os
import sys
import time
from types import SimpleNamespace
from unittest.mock import patch

from hitparade.core import clock
from hitparade.core.clock import Duration, Instant
from hitparade.serving import owner

_VARIABLE = "BENCH_CLOCK_BEHIND"


def set_clock(instant: Instant) -> None:
    """Sets it for this process, and for the commands that start from now on."""
    _set_behind(time.time_ns() // 1000 - instant)


def use_real_clock() -> None:
    _set_behind(0)


def _set_behind(behind: Duration) -> None:
    os.environ[_VARIABLE] = str(behind)
    patch.object(clock, "time", SimpleNamespace(time_ns=lambda: time.time_ns() - behind * 1000)).start()
    # Jobs refuse a clock that differs from Redis's.
    patch.object(owner, "_MOST_DISAGREEMENT", abs(behind) + clock.MINUTE).start()


if __name__ == "__main__":
    from hitparade.cli.main import main

    _set_behind(int(os.environ.get(_VARIABLE, 0)))
    if "nightly" in sys.argv:  # A scaled-down log is audited as the full one is.
        patch("hitparade.batch.audit.SMALL_LOG_BYTES", 0).start()
    sys.exit(main())
