"""Fetches writers' schemas from a Confluent-style registry. Only the driver asks, and needs credentials."""

import json
import os
import re
import ssl
import time
from typing import Any, Protocol
from urllib.parse import quote

from hitparade.core.environment import secret
from hitparade.core.errors import InputError, UnavailableError
from hitparade.events.avro.decoder import AvroSchema
from hitparade.events.protobuf.compiler import compile_schema

_TIMEOUT_S = 5
_PAUSES_S = (0, 0.5, 2)
_LARGEST_ANSWER = 10_000_000
_MOST_REFERENCES = 200
# These codes deny a subject, a version or a schema. Any other 404 comes from a wrong URL, not from a message.
_NOT_REGISTERED = (40401, 40402, 40403)
_CREDENTIALS = "HITPARADE_REGISTRY_USER and HITPARADE_REGISTRY_PASSWORD, or HITPARADE_REGISTRY_TOKEN"


class MessageDecoder(Protocol):
    def decode(self, message: bytes, start: int = 0) -> object:
        """Returns the values that the equivalent JSON would give, or raises UndecodableError."""


class WriterSchema(Protocol):
    """This is a schema that messages were written with. It can be pickled, which its decoder cannot."""

    def decoder(self) -> MessageDecoder: ...


class Registry:
    def __init__(self, url: str, format: str = "avro") -> None:
        self._format = format
        self._url = url
        self._login = _login()
        # A compressed answer could unpack to any size.
        self._headers = {"Accept": "application/json", "Accept-Encoding": "identity", **_bearer_header()}
        self.known: dict[int, WriterSchema] = {}
        """An id keeps its schema for good. A missing one may yet appear, so it is asked for again."""

    def find(self, schema_id: int) -> WriterSchema | str:
        """Returns the schema, or why there is none. Raises UnavailableError if the registry cannot say."""
        if schema_id not in self.known:
            answer = self._get(f"/schemas/ids/{schema_id}")
            if answer is None:
                return f"the registry has no schema {schema_id}"
            if (kind := answer.get("schemaType") or "AVRO") != self._format.upper():
                return f"schema {schema_id} is {kind!a:.20}, not {self._format.title()}"
            try:
                self.known[schema_id] = self._parsed(answer)
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                return f"schema {schema_id} cannot be used: {error}"
        return self.known[schema_id]

    def _parsed(self, answer: dict[str, Any]) -> WriterSchema:
        referred = self._referred(answer, set())
        if self._format == "avro":
            return AvroSchema.parse([json.loads(text) for text in (*referred.values(), answer["schema"])])
        # Most deployments have no use for the library, which is slow to import.
        from hitparade.events.protobuf.decoder import ProtobufSchema

        schema = ProtobufSchema(compile_schema(answer["schema"], referred))
        schema.decoder()  # This finds what protoc takes and the executors would not.
        return schema

    def _referred(self, answer: dict[str, Any], seen: set[str]) -> dict[str, str]:
        """Returns the schemas that the answer refers to, by name. Each comes after those that it uses."""
        texts: dict[str, str] = {}
        for reference in answer.get("references") or ():
            subject, version = (quote(str(reference[key]), safe="") for key in ("subject", "version"))
            if (path := f"/subjects/{subject}/versions/{version}") in seen:
                continue
            seen.add(path)
            if len(seen) > _MOST_REFERENCES:
                raise ValueError(f"it refers to more than {_MOST_REFERENCES} others")
            if (referred := self._get(f"{path}?deleted=true")) is None:
                raise ValueError(f"the registry has no version {version} of {subject[:200]}")
            texts |= self._referred(referred, seen)
            texts[str(reference.get("name", path))] = referred["schema"]
        return texts

    def _get(self, path: str) -> dict[str, Any] | None:
        """Returns the answer, or None if the registry says that it has no such schema."""
        for pause in _PAUSES_S:
            time.sleep(pause)
            try:
                status, answer = self._request(path)
            except ConnectionError as error:
                problem = f"does not answer: {error}"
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
        """Returns the status and the JSON object of the answer, or raises ConnectionError."""
        import httpx  # Executors import this module too, and never ask.

        body = bytearray()
        try:
            with httpx.stream(
                "GET",
                self._url + path,
                headers=self._headers,
                auth=self._login,
                timeout=_TIMEOUT_S,
                verify=ssl.create_default_context(),  # By itself, httpx ignores the system's authorities.
                follow_redirects=False,  # Neither another server nor a proxy may see the credentials.
                trust_env=False,
            ) as response:
                for chunk in response.iter_raw():
                    body += chunk
                    if len(body) > _LARGEST_ANSWER:
                        return response.status_code, {}
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # A later error may quote the server, and the server may repeat the credentials.
            is_unsent = isinstance(error, httpx.ConnectError)
            raise ConnectionError(str(error) if is_unsent else type(error).__name__) from None
        try:
            answer = json.loads(body)
        except (ValueError, RecursionError):
            answer = None
        return response.status_code, answer if isinstance(answer, dict) else {}


def _setting(name: str) -> str:
    return secret(f"HITPARADE_REGISTRY_{name}")


def _login() -> tuple[bytes, bytes] | None:
    """Returns the user and the password, unless a token takes their place."""
    if _setting("TOKEN") or not _setting("USER"):
        return None
    return os.fsencode(_setting("USER")), os.fsencode(_setting("PASSWORD"))


def _bearer_header() -> dict[str, str]:
    token = _setting("TOKEN")
    if not re.fullmatch(r"[!-~]*", token):  # The HTTP client's own refusal would print it.
        raise InputError("HITPARADE_REGISTRY_TOKEN has a space or another character that no token has")
    return {"Authorization": f"Bearer {token}"} if token else {}
