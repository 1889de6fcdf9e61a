"""Makes a PyArrow file system over the storage client of `deltalake`."""

import io
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import PyFileSystem


def files_at(root: str, options: Mapping[str, str] | None) -> Any:
    return PyFileSystem(_Handler(root, dict(options) if options else None))


class _Handler(DeltaStorageHandler):
    def open_output_stream(self, path: str, metadata: dict[str, str] | None = None) -> Any:
        return pa.PythonFile(_Output(self._handler.open_output_stream(path, metadata)), "w")


class _Output(io.RawIOBase):
    """PyArrow writes buffers, and the client takes only bytes."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return int(self._stream.write(bytes(data)))

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._stream.close()
