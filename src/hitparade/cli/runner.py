"""Runs a parsed command, and turns whatever stops it into one message and an exit status."""

import argparse
import errno
import io
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.util import find_spec
from types import FrameType, ModuleType

from hitparade.config.loader import load_deployment
from hitparade.config.model import Deployment
from hitparade.core.console import discard, report_error
from hitparade.core.errors import HitparadeError
from hitparade.core.home import Home
from hitparade.runtime.spark.versions import require_usable_installation

_INTERRUPTED = 130


def execute(options: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_data = getattr(options, "format", "table") != "table"
        sys.stdout.reconfigure(encoding="utf-8" if is_data else None, errors="backslashreplace")
    try:
        deployment = load_deployment(getattr(options, "config", "appstore"))
        home = Home.from_environment()
        # A command is imported only when it runs, so that one which needs no Spark starts at once.
        module, _, function = options.handler.partition(":")
        run = getattr(_import_command(module), function or "main")
        with _metering(options, deployment, home):
            if options.writes:
                from hitparade.cli.safeguards import guard

                guard(options, deployment, home)
            run(options, deployment, home)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:  # The reader has had enough, as in `hitparade export | head`.
        discard(sys.stdout)
    except Exception as error:
        if os.environ.get("HITPARADE_DEBUG"):
            raise
        report_error(_describe(error))
        return error.exit_status if isinstance(error, HitparadeError) else 1
    return 0


def _metering(
    options: argparse.Namespace, deployment: Deployment, home: Home
) -> AbstractContextManager[None]:
    """A batch run that is refused at its very start has metrics too."""
    is_exported = deployment.metrics.pushgateway or deployment.metrics.folder
    if not is_exported or options.handler not in ("hourly", "nightly"):
        return nullcontext()
    from hitparade.health.run_metrics import metered

    # A whole night counts as its two halves, so that it replaces what Airflow's two tasks have left.
    runs = (
        ["hourly"] if options.handler == "hourly" else [options.only] if options.only else ["audit", "upkeep"]
    )
    return metered(runs, deployment, home.tables(deployment.name))


def _import_command(name: str) -> ModuleType:
    try:
        return import_module(f"hitparade.cli.commands.{name}")
    except (ImportError, AttributeError):
        require_usable_installation()  # Another Spark may lack what the command imports.
        raise


def _describe(error: Exception) -> str:
    if os.strerror(errno.ENOSPC) in str(error):  # Java and Rust bury it in a long text
        return (
            "a disk is full: the lake's, the home's, or that of temporary files. "
            "Nothing that was stored is lost. Free some space, and run the command again."
        )
    if isinstance(error, HitparadeError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and not (find_spec("pyspark") and find_spec("delta")):
        return (
            "this command needs Spark: install hitparade itself, in place of hitparade-service or "
            "hitparade-client. In Airflow, name its command in `airflow.program`"
        )
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line} (set HITPARADE_DEBUG=1 for the stack trace)"


def interrupt_on_signals() -> None:
    """Makes Ctrl-C, a hang-up and SIGTERM unwind the command once; the clean-up is not interrupted again."""
    stopping = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(number: int, frame: FrameType | None) -> None:
        for each in stopping:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    for each in stopping:
        # A hang-up stays ignored under nohup.
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, interrupt)
