"""Passes the deployment to serve from the main process to its workers."""

import pickle
from contextlib import suppress
from pathlib import Path

from hitparade.config.model import Deployment


class Handover:
    """Workers never read the deployment file, so all agree, also one that replaces a worker that died."""

    def __init__(self, deployment: Deployment, folder: Path | None) -> None:
        """`folder` is for workers in other processes. Only this user may be able to write to it."""
        self._deployment = deployment
        self._pickled = b""
        self._file = folder / "deployment.pickle" if folder else None

    def put(self, deployment: Deployment) -> None:
        if self._file:
            (draft := self._file.with_suffix(".draft")).write_bytes(pickle.dumps(deployment))
            draft.replace(self._file)
        self._deployment = deployment

    def latest(self) -> Deployment:
        """Returns the deployment to serve, which is the same object until a new one is put."""
        with suppress(OSError):  # there is no file before the first change
            if self._file and (pickled := self._file.read_bytes()) != self._pickled:
                self._deployment = pickle.loads(pickled)
                self._pickled = pickled
        return self._deployment
