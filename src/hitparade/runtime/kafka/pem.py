"""Reads the files of `kafka.security`.

A client would only say that it cannot connect, so they are tried first.
"""

import re
import ssl
from pathlib import Path

from hitparade.config.kafka_security import Security
from hitparade.core.errors import InputError

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


def check_files(security: Security) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for name, path in {"ca": security.ca, "certificate": security.certificate}.items():
        if path:
            try:
                context.load_verify_locations(cadata=certificates(name, path))
            except (ssl.SSLError, ValueError):
                raise InputError(f"kafka.security.{name}: {path} holds no certificate in PEM") from None
    if security.certificate and security.key:
        if b"ENCRYPTED" in _read("key", security.key):
            raise InputError(f"kafka.security.key: {security.key} has a passphrase; give a key without one")
        try:
            context.load_cert_chain(security.certificate, security.key, password="")
        except ssl.SSLError:
            raise InputError(
                f"kafka.security.key: {security.key} is not the key of {security.certificate}, in PEM"
            ) from None


def certificates(name: str, path: Path) -> str:
    """Returns the certificates, without the key that the file may also hold."""
    return b"\n".join(_CERTIFICATE.findall(_read(name, path))).decode()


def pkcs8_key(path: Path) -> str:
    """Java reads no other form."""
    from cryptography.hazmat.primitives import serialization as forms  # Only Spark's jobs need this package.

    key = forms.load_pem_private_key(_read("key", path), password=None)
    return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()).decode()


def _read(name: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"kafka.security.{name}: cannot read {path}: {error.strerror}") from None
