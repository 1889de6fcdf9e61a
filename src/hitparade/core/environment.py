"""Reads the variables that may hold a secret."""

import os
from pathlib import Path

from hitparade.core.errors import InputError


def secret(variable: str) -> str:
    """Returns its value, or what is in the file that `VARIABLE_FILE` names. With neither, it is empty."""
    value = os.environ.get(variable, "")
    if path := os.environ.get(f"{variable}_FILE"):
        if value:
            raise InputError(f"set {variable} or {variable}_FILE, and not both")
        try:
            value = Path(path).read_text(encoding="utf-8-sig", errors="surrogateescape")
        except OSError as error:
            raise InputError(f"{variable}_FILE: cannot read {path}: {error.strerror}") from None
        if not value.strip():  # Taken for no token, it would leave a route open.
            raise InputError(f"{variable}_FILE: {path} is empty")
    return value.strip("\r\n")
