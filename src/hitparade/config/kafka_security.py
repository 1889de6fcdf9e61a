"""Defines `kafka.security`. It holds no secret, and only the commands that reach Kafka open its files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator

from hitparade.config.document import YamlMapping, as_mapping
from hitparade.config.markers import Keyword, ReadAs
from hitparade.config.section import Reading, ReadSoFar, Section
from hitparade.config.values import Text

USER = "HITPARADE_KAFKA_USER"
PASSWORD = "HITPARADE_KAFKA_PASSWORD"


def _read_pem_path(text: str, info: Reading) -> Path:
    if "-----BEGIN" in text:
        raise ValueError("expected the path of a PEM file, not its content")
    return Path(info.context["folder"], text).absolute()


def _refuse_credentials(value: object) -> object:
    for key in as_mapping(value):
        if key in ("user", "username", "password"):
            key.refuse(f"put credentials in {USER} and {PASSWORD}, not in the file")
    return value


NO_CREDENTIALS = BeforeValidator(_refuse_credentials)
_PemPath: TypeAlias = Annotated[Path | None, ReadAs(Text, _read_pem_path)]
_Protocol: TypeAlias = Annotated[
    Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], Keyword("protocol", is_upper_case=True)
]
_Mechanism: TypeAlias = Annotated[
    Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], Keyword("mechanism", is_upper_case=True)
]


@dataclass(frozen=True)
class Security(Section):
    protocol: Annotated[str, ReadAs(_Protocol)]
    """This is the protocol of the brokers' listener."""
    mechanism: Annotated[str | None, ReadAs(_Mechanism)] = None
    """SASL signs in with this mechanism, which is `PLAIN` by default. Without SASL there is none."""
    ca: _PemPath = None
    """This PEM file holds the certificates to trust. Paths start from the deployment file's folder."""
    certificate: _PemPath = None
    """This PEM file holds the client's certificate."""
    key: _PemPath = None
    """This PEM file holds the client's private key."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "Security":
        has_sasl = self.protocol.startswith("SASL")
        if self.mechanism and not has_sasl:
            written["mechanism"].refuse("a mechanism needs `protocol: SASL_SSL` or SASL_PLAINTEXT")
        for name in ("ca", "certificate", "key"):
            if name in written and not self.protocol.endswith("SSL"):
                written[name].refuse(f"'{name}' needs `protocol: SSL` or SASL_SSL")
        if bool(self.certificate) != bool(self.key):
            written.refuse("give both certificate and key, or neither; they may be one file")
        return replace(self, mechanism=self.mechanism or "PLAIN") if has_sasl else self
