"""Makes a lock out of one object in a bucket, with the store's conditional writes.

The holder writes the object anew every few seconds. Once it is older than the term, by the store's own clock,
another may take it over. Every write names the version that it replaces, so of two takers only one succeeds.
"""

import json
import os
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from threading import Event, RLock, Thread
from typing import Any, NamedTuple

from botocore.exceptions import ClientError

from hitparade.core.errors import HitparadeError, InputError, UnavailableError
from hitparade.core.folders import S3Folder
from hitparade.core.s3 import reaching

TERM_S = 30.0

_RENEWALS_PER_TERM = 6
_TRUSTED_SHARE = 2 / 3  # For this much of a term, the holder need not ask. The rest allows for slow requests.
_CONDITION_FAILED = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class LeaseLostError(HitparadeError):
    """Another job has taken over, so this one must write nothing more."""


class _Record(NamedTuple):
    tag: str | None = None
    """This is the object's version, or None if there is no object."""
    holder: str | None = None
    has_expired: bool = False


class Lease:
    """`on_takeover` is called with the lease held, if its last holder has not given it back."""

    def __init__(self, place: S3Folder, on_takeover: Callable[["Lease"], None]) -> None:
        self._place = place
        self._on_takeover = on_takeover
        self._id = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex}"
        self._tag: str | None = None
        self._renewed_at = 0.0
        self._is_lost = False
        self._writing = RLock()
        self._ended = Event()

    def is_held(self) -> bool:
        """Says whether anyone holds it."""
        record = self._read()
        return record.holder is not None and not record.has_expired

    def try_to_take(self) -> bool:
        record = self._read()
        if record.holder is not None and not record.has_expired:
            return False
        self._tag = record.tag
        if not self._write(self._id):
            return False
        self._is_lost = False
        self._ended = ended = Event()
        Thread(target=self._keep_renewing, args=(ended,), name="lease", daemon=True).start()
        try:
            if record.holder is not None:
                self._on_takeover(self)
        except BaseException:
            ended.set()  # It is left to expire, so that the next holder takes over too.
            raise
        return True

    def release(self) -> None:
        with self._writing, suppress(UnavailableError):  # It then expires.
            self._ended.set()
            if not self._is_lost:
                self._write(None)

    def require_own(self, *, is_asked: bool) -> None:
        """Raises if another job has taken over. Unless the store `is_asked`, a recent renewal is enough."""
        with self._writing:
            if self._ended.is_set():
                return
            if time.monotonic() - self._renewed_at > TERM_S * _TRUSTED_SHARE:
                self._renew()
            elif is_asked:
                self._is_lost |= self._read().holder != self._id
        if self._is_lost:
            raise LeaseLostError(
                f"This job was paused or cut off for over {TERM_S:g} seconds, and another has taken over "
                f"{self._place}. It has written nothing since. Start it again."
            )

    def _keep_renewing(self, ended: Event) -> None:
        while not ended.wait(TERM_S / _RENEWALS_PER_TERM):
            with self._writing, suppress(UnavailableError):
                if not ended.is_set():
                    self._renew()

    def _renew(self) -> None:
        self._is_lost = self._is_lost or not self._write(self._id)

    def _read(self) -> _Record:
        with reaching(self._place) as s3:
            try:
                found = s3.get_object(Bucket=self._place.bucket, Key=self._place.path)
            except s3.exceptions.NoSuchKey:
                return _Record()
            content = json.loads(found["Body"].read())
        age = parsedate_to_datetime(found["ResponseMetadata"]["HTTPHeaders"]["date"]) - found["LastModified"]
        return _Record(found["ETag"], content["holder"], age.total_seconds() > content["term_s"])

    def _write(self, holder: str | None) -> bool:
        """Replaces the version that this lease last saw. Returns False if the object is another's by now."""
        while True:
            sent_at = time.monotonic()
            # A tag is a hash of the content, so each version must differ.
            content = {"holder": holder, "term_s": TERM_S, "version": uuid.uuid4().hex}
            if tag := _put_if(self._place, self._tag, content):
                self._tag = tag
                self._renewed_at = sent_at
                return True
            # An earlier write may have arrived though its reply did not.
            if (record := self._read()).holder != self._id:
                return False
            self._tag = record.tag


@cache
def require_conditional_writes(place: S3Folder) -> None:
    """Refuses a store that passes over the conditions, where every writer would think itself alone."""
    _put_if(place, None, {})
    if _put_if(place, None, {}) or _put_if(place, '"0"', {}):
        raise InputError(
            f"The store of {place} ignores If-None-Match or If-Match, so writers cannot take turns in it. "
            "Use a store with conditional writes, or keep the lake in a folder."
        )


def _put_if(place: S3Folder, tag: str | None, content: dict[str, Any]) -> str | None:
    """Writes the object if it has that tag, or with None, if there is none. Returns its new tag."""
    condition = {"IfMatch": tag} if tag else {"IfNoneMatch": "*"}
    with reaching(place) as s3:
        try:
            written = s3.put_object(
                Bucket=place.bucket, Key=place.path, Body=json.dumps(content), **condition
            )
        except ClientError as error:
            if error.response["Error"]["Code"] in _CONDITION_FAILED:
                return None
            raise
    return str(written["ETag"])
