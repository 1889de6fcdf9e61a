"""Reads the Kafka credentials, and keeps them out of logs."""

import logging

from hitparade.core.environment import secret
from hitparade.core.errors import InputError


class Secret(str):
    """Holds text that does not show when the options that hold it are printed."""

    def __repr__(self) -> str:
        return "'***'"


def credential(variable: str) -> Secret:
    if not (value := secret(variable)):
        raise InputError(f"kafka.security signs in with SASL, and {variable} is not set")
    if not value.isprintable():
        raise InputError(f"{variable} holds a control character, or is not UTF-8")
    return Secret(value)


def hide_sign_in() -> None:
    """kafka-python logs the user's name, and at level DEBUG each request and its bytes, passwords too."""
    for name in ("kafka.net.connection", "kafka.protocol.parser"):
        logging.getLogger(name).addFilter(_is_harmless)


def _is_harmless(record: logging.LogRecord) -> bool:
    return not any(
        (type(part).__name__.startswith("Sasl") and not isinstance(part, Exception))
        or isinstance(part, bytes | bytearray | memoryview)
        or (isinstance(part, str) and part.startswith("Authenticated as"))
        for part in record.args or ()
    )
