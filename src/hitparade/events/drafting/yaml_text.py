"""Writes names into YAML so that they stay text, whatever they hold."""

import re
import sys
from collections.abc import Iterable, Sequence

import yaml

_KEYWORDS = {"null", "true", "false", "yes", "no", "on", "off"}
_MOST_ALTERNATIVES = 3


def quoted(text: str) -> str:
    """The result is one printable line, so it is also safe in a comment."""
    if re.fullmatch(r"[A-Za-z]([\w. -]*[\w.])?", text, re.ASCII) and text.lower() not in _KEYWORDS:
        return text
    return yaml.safe_dump(
        text, default_style='"', allow_unicode=text.isprintable(), width=sys.maxsize
    ).strip()


def flow(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quoted, texts))}]"


def one_or_flow(texts: Sequence[str]) -> str:
    return quoted(texts[0]) if len(texts) == 1 else flow(texts)


def alternatives(values: Sequence[str]) -> str:
    return f"or {', or '.join(values[:_MOST_ALTERNATIVES])}" if values else ""


def line(key: str, value: str, *remarks: str) -> str:
    comment = "; ".join(filter(None, remarks))
    return f"{key}: {value}  # {comment}" if comment else f"{key}: {value}"


def section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", f"{title}:", *(f"  {each}" for each in lines)] if lines else []
