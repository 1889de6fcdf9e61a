"""Writers' schemas from a Confluent-style registry. Only the driver asks, so only it needs credentials."""

import base64
import json
import os
import re
import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from hitparade.core.errors import InputError, UnavailableError
from hitparade.events.avro.decoder import Schema

_TIMEOUT_S = 5
_PAUSES_S = (0, 0.5, 2)
_LARGEST_ANSWER = 10_000_000
_MOST_REFERENCES = 200
# No such subject, version or schema. Any other 404 comes from a wrong URL, and is no fault of a message.
_NOT_REGISTERED = (40401, 40402, 40403)
_CREDENTIALS = "HITPARADE_REGISTRY_USER and HITPARADE_REGISTRY_PASSWORD, or HITPARADE_REGISTRY_TOKEN"


class Registry:
    def __init__(self, url: str) -> None:
        self._url = url
        self._headers = {"Accept": "application/json", **_authorization()}
        self.known: dict[int, Schema] = {}
        """An id keeps its schema for good. A missing one may yet appear, so it is asked for again."""

    def find(self, schema_id: int) -> Schema | str:
        """The schema, or why it has none to give. UnavailableError if the registry cannot say."""
        if schema_id not in self.known:
            answer = self._get(f"/schemas/ids/{schema_id}")
            if answer is None:
                return f"the registry has no schema {schema_id}"
            if (kind := answer.get("schemaType") or "AVRO") != "AVRO":
                return f"schema {schema_id} is {kind!a:.20}, not Avro"
            try:
                self.known[schema_id] = Schema.parse(self._definitions(answer, set()))
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                return f"schema {schema_id} cannot be used: {error}"
        return self.known[schema_id]

    def _definitions(self, answer: dict[str, Any], seen: set[str]) -> list[Any]:
        """Those that it refers to, then its own."""
        definitions = []
        for reference in answer.get("references") or ():
            subject, version = (quote(str(reference[key]), safe="") for key in ("subject", "version"))
            if (path := f"/subjects/{subject}/versions/{version}") in seen:
                continue
            seen.add(path)
            if len(seen) > _MOST_REFERENCES:
                raise ValueError(f"it refers to more than {_MOST_REFERENCES} others")
            if (referred := self._get(f"{path}?deleted=true")) is None:
                raise ValueError(f"the registry has no version {version} of {subject[:200]}")
            definitions += self._definitions(referred, seen)
        return [*definitions, json.loads(answer["schema"])]

    def _get(self, path: str) -> dict[str, Any] | None:
        for pause in _PAUSES_S:
            time.sleep(pause)
            try:
                status, answer = self._request(path)
            except (OSError, HTTPException) as error:
                problem = f"does not answer: {getattr(error, 'strerror', None) or type(error).__name__}"
                continue
            if status == 200 and isinstance(answer.get("schema"), str):
                return answer
            if status == 404 and answer.get("error_code") in _NOT_REGISTERED:
                return None
            if status in (401, 403):
                problem = f"refuses access (HTTP {status}): check {_CREDENTIALS}"
                break
            if status < 500 and status != 429:
                problem = f"does not answer as a registry does (HTTP {status}): check kafka.registry"
                break
            problem = f"answers with HTTP {status}"
        raise UnavailableError(
            f"The schema registry at {self._url} {problem}. The messages stay in Kafka for the next try."
        )

    def _request(self, path: str) -> tuple[int, dict[str, Any]]:
        """It follows no redirect, which would hand the credentials to another server."""
        url = urlsplit(self._url)
        connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
        with closing(connect(url.netloc, timeout=_TIMEOUT_S)) as connection:
            connection.request("GET", url.path + path, headers=self._headers)
            with connection.getresponse() as response:
                status = response.status
                body = response.read(_LARGEST_ANSWER)
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            answer = None
        return status, answer if isinstance(answer, dict) else {}


def _authorization() -> dict[str, str]:
    user, password, token = (
        os.environ.get(f"HITPARADE_REGISTRY_{name}", "").strip("\r\n")
        for name in ("USER", "PASSWORD", "TOKEN")
    )
    if token:
        if not re.fullmatch(r"[!-~]+", token):  # the HTTP client's own refusal would print it
            raise InputError("HITPARADE_REGISTRY_TOKEN has a space or another character that no token has")
        return {"Authorization": f"Bearer {token}"}
    if user:
        return {"Authorization": f"Basic {base64.b64encode(os.fsencode(f'{user}:{password}')).decode()}"}
    return {}
