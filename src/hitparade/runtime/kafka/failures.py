"""Says why kafka-python failed, and what to do about it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from kafka.errors import AuthorizationError, KafkaConfigurationError, KafkaError

from hitparade.core.errors import InputError, UnavailableError
from hitparade.runtime.kafka.probe import find_refusal


class DeniedError(UnavailableError):
    """Kafka is up, and this user lacks a right."""


@contextmanager
def explained(options: Mapping[str, Any]) -> Iterator[None]:
    """`options` are those of the client."""
    try:
        yield
    except KafkaConfigurationError as error:
        raise InputError(f"kafka.client: {error}") from None
    except KafkaError as error:
        servers = ",".join(options["bootstrap_servers"])
        kind = DeniedError if isinstance(error, AuthorizationError) else UnavailableError
        raise kind(f"Kafka at {servers} {_problem(error, options)}.") from None


def _problem(error: KafkaError, options: Mapping[str, Any]) -> str:
    if isinstance(error, AuthorizationError):
        return f"does not allow this user to do that: {type(error).__name__}"
    advice = "Check HITPARADE_KAFKA, and that kafka.security is what that listener expects"
    if options.get("security_protocol", "PLAINTEXT") == "PLAINTEXT":
        advice = "Run `hitparade up`, or check HITPARADE_KAFKA"
    return find_refusal(options) or f"does not answer, or refuses: {str(error).rstrip('.')}. {advice}"
