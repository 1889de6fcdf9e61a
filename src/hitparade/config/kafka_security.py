"""The `kafka.security` section. It holds no secret, and only the commands that reach Kafka open its files."""

from dataclasses import dataclass
from pathlib import Path

from hitparade.config.node import Node

USER = "HITPARADE_KAFKA_USER"
PASSWORD = "HITPARADE_KAFKA_PASSWORD"

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
_FILES = ("ca", "certificate", "key")


@dataclass(frozen=True)
class Security:
    protocol: str
    mechanism: str | None = None
    """None without SASL."""
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None


def read_security(node: Node) -> Security | None:
    if node.is_empty:
        return None
    for key, _ in node.pairs():
        if key.text() in ("user", "username", "password"):
            key.refuse(f"put credentials in {USER} and {PASSWORD}, not in the file")
    section = node.section(("protocol", "mechanism", *_FILES), required=["protocol"])
    protocol = _in_any_case(section["protocol"], "protocol", _PROTOCOLS)
    has_sasl = protocol.startswith("SASL")
    if "mechanism" in section and not has_sasl:
        section["mechanism"].refuse("a mechanism needs `protocol: SASL_SSL` or SASL_PLAINTEXT")
    files = {name: section[name] for name in _FILES if name in section}
    for name, file in files.items():
        if not protocol.endswith("SSL"):
            file.refuse(f"'{name}' needs `protocol: SSL` or SASL_SSL")
        if "-----BEGIN" in file.text():
            file.refuse("expected the path of a PEM file, not its content")
    if ("certificate" in files) != ("key" in files):
        node.refuse("give both certificate and key, or neither; they may be one file")
    return Security(
        protocol,
        _in_any_case(section.get("mechanism", "PLAIN"), "mechanism", _MECHANISMS) if has_sasl else None,
        **{name: (Path(node.file).parent / file.text()).absolute() for name, file in files.items()},
    )


def _in_any_case(node: Node, kind: str, valid: tuple[str, ...]) -> str:
    return node.text().upper() if node.text().upper() in valid else node.choice(kind, valid)
