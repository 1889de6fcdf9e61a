"""Takes up the deployment file again once boards are published under a changed one.

It runs in a thread of the main process, so no request waits for it.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Event, Thread

from hitparade.client.sources import BoardSource
from hitparade.config.interface import interface_hash
from hitparade.config.loader import load_deployment
from hitparade.config.model import Deployment
from hitparade.core.console import note, warn
from hitparade.core.errors import InputError, UnavailableError
from hitparade.core.home import Home
from hitparade.service.handover import Handover
from hitparade.service.policy import Policy
from hitparade.serving.links import Link
from hitparade.serving.manifest import Manifest

_LOOK_EVERY_S = 0.5
_RETRY_S = 2
_REDIS_TIMEOUT_S = 1


@contextmanager
def following(file: str, home: Home, policy: Policy, handover: Handover) -> Iterator[None]:
    urls = home.redis_url, home.redis_read_url
    source = BoardSource(Link, policy.deployment.name, *urls, _REDIS_TIMEOUT_S, memory=0)
    stopping = Event()
    Thread(target=_Follower(file, source, policy, handover).run, args=[stopping], daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


class _Follower:
    def __init__(self, file: str, source: BoardSource, policy: Policy, handover: Handover) -> None:
        self._file = file
        self._source = source
        self._policy = policy
        self._handover = handover
        self._handed = policy.deployment

    def run(self, stopping: Event) -> None:
        told = ""
        with closing(self._source):
            while not stopping.wait(_RETRY_S if told else _LOOK_EVERY_S):
                try:
                    self._look()
                    told = ""
                except UnavailableError:  # the requests that meet it report it
                    continue
                except Exception as error:  # whatever it is, the service goes on
                    if str(error) != told:
                        told = str(error)
                        warn(f"the service keeps its charts, though others are published: {told}")

    def _look(self) -> None:
        manifest = self._source.ask(self._source.memory.read_manifest)
        if not _is_published(self._policy.deployment, manifest):
            found = load_deployment(self._file)
            if found.name != self._policy.deployment.name or not _is_published(found, manifest):
                raise InputError(f"{self._file} is not the file that the boards in Redis are published under")
            for problem in self._policy.follow(found):
                warn(problem)
        if self._policy.deployment is not self._handed:
            self._handover.put(self._policy.deployment)
            self._handed = self._policy.deployment
            note(f"Now serving {self._handed.name} as {self._file} defines it.")


def _is_published(deployment: Deployment, manifest: Manifest) -> bool:
    has_interface = manifest.interface in ("", interface_hash(deployment))  # format 1 need not have one
    return deployment.is_known_as(manifest.definition) and has_interface
