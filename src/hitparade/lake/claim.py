"""Ties a lake in a bucket to one folder of locks. Writers with a folder each would not take turns."""

import json
import socket
import uuid

from pyarrow.fs import FileType

from hitparade.core.errors import HitparadeError
from hitparade.core.folders import S3Folder, files_of

_CLAIM = "locks.json"


def claim_bucket(folder: S3Folder) -> None:
    files = files_of(folder)
    own = folder.work / "locks" / "id"
    if not (own.exists() and own.read_text()):
        own.write_text(uuid.uuid4().hex)
    if files.get_file_info(_CLAIM).type == FileType.NotFound:
        claim = {"id": own.read_text(), "host": socket.gethostname(), "folder": str(folder.work)}
        # Unbuffered, PyArrow hands deltalake an object that it does not take.
        with files.open_output_stream(_CLAIM, buffer_size=1 << 16) as file:
            file.write(json.dumps(claim).encode())
    with files.open_input_file(_CLAIM) as file:
        claim = json.loads(file.read())
    if claim["id"] != own.read_text():
        raise HitparadeError(
            f"The writers of {folder} share the locks in {claim['folder']}, made on {claim['host']}. "
            "Set HITPARADE_WORK so that this one does too. If that folder is gone, stop every job and delete "
            f"{folder}/{_CLAIM}."
        )
