"""Machines on a private network: each has a network namespace and a mount namespace of its own.

The test itself must be in a new network namespace, as `make test-cluster` arranges. It is the hub.
"""

import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.faults.mortal import kill_tree

HUB = "10.99.0.1"

_HIDE = 'mount -t tmpfs own "$0" && mount -t tmpfs own /dev/shm && echo ready && exec cat'


def _ip(words, *, within=()):
    subprocess.run([*within, "ip", *words.split()], check=True)


class Machine:
    def __init__(self, number, folder, holder):
        self.address = f"10.99.0.{number}"
        self._link = f"cable{number}"
        self._folder = folder
        self._pid = holder.pid
        _ip(f"link add {self._link} type veth peer name eth0 netns {holder.pid}")
        _ip(f"link set {self._link} master hub up")
        for words in (f"address add {self.address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            _ip(words, within=self.command())

    def command(self, *words):
        enter = ["nsenter", f"--target={self._pid}", "--net", "--mount", "env", f"--chdir={self._folder}"]
        return [*enter, f"TMPDIR={self._folder}", f"SPARK_LOCAL_IP={self.address}", *words]

    def path(self, path):
        """Returns where the test sees a path of this machine."""
        return Path(f"/proc/{self._pid}/root{path}")

    def vanish(self, pid):
        """Its processes end with no word to the others, as in a power cut."""
        _ip(f"link set {self._link} down")
        kill_tree(pid)


@contextmanager
def machines(folder, count):
    """Yields machines to which `folder`, which holds all files of the test, is an empty one of their own."""
    links = [line.split(":")[0].strip() for line in Path("/proc/net/dev").read_text().splitlines()[2:]]
    assert not [name for name in links if name.startswith(("eth", "en", "wl"))], "run `make test-cluster`"
    for words in (
        "link add hub type bridge",
        f"address add {HUB}/24 dev hub",
        "link set hub up",
        "link set lo up",
    ):
        _ip(words)
    with ExitStack() as stack:
        started = []
        for number in range(2, 2 + count):
            command = ["unshare", "--net", "--mount", "sh", "-c", _HIDE, folder]
            holder = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            assert holder.stdout.readline()
            started.append(Machine(number, folder, holder))
        yield started
