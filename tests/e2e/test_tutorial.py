"""Types docs/tutorial.md into one shell, and compares what it prints with the page."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from hitparade.core.home import Home
from hitparade.devstack import servers
from support.pages import File, read_page, steps_of
from support.site import wait_for


class Shell:
    """A bash that keeps its folder, its variables and its background jobs from one command to the next."""

    def __init__(self, process, output_file):
        self._process = process
        self._output_file = output_file

    def run(self, line):
        """Returns the command's exit status and its standard output."""
        print(f"{{ {line}\n}} < /dev/null > '{self._output_file}'; echo $?", file=self._process.stdin)
        return int(self._process.stdout.readline()), self._output_file.read_text()

    def save(self, file):
        _, folder = self.run("pwd")
        Path(folder.strip(), file.name).write_text(file.text)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(["bash"], cwd=tmp_path, start_new_session=True, **pipes) as process:
        try:
            yield Shell(process, tmp_path / "output")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            for server in servers.SERVERS:
                servers.stop(Home(tmp_path / "shop" / "home"), server)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def type_command(shell, command):
    is_http_read = command.line.startswith("curl") and " -d " not in command.line
    if is_http_read:
        # The page tells its reader to ask again while the service or the stream starts.
        wait_for(lambda: command.shows(shell.run(command.line)[1]), f"this reply:\n{command.shown}", 120)
    status, output = shell.run(command.line)
    assert status == 0, command.line
    assert command.shows(output), f"{command.line}\n{output}"


@pytest.mark.slow
def test_the_tutorial_leads_from_an_empty_folder_to_a_live_board(shell):
    steps = steps_of(read_page("tutorial.md").replace("8000", str(free_port())))
    assert steps[-1].line.startswith("hitparade down")
    for step in steps:
        if isinstance(step, File):
            shell.save(step)
        else:
            type_command(shell, step)
