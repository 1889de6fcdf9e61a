"""Checks that the messages which docs/troubleshooting.md quotes are the ones that the source has."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = ("src/hitparade", "batch", "streaming", "schemas")
VARYING_PART = "…"


def source_texts():
    """Returns every string in the source, with its lines joined. An f-string gives its fixed parts.

    Docstrings are left out, since no user sees them.
    """
    texts = set()
    for folder in FOLDERS:
        for path in (ROOT / folder).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
            texts.update(node.value for node in constants if isinstance(node.value, str))
    return texts


def test_the_fixed_words_of_every_quoted_message_are_in_the_source():
    page = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    messages = re.findall(r"^> (.+)", page, re.MULTILINE)
    assert messages

    source = "\n".join(source_texts())
    missing = [
        (message, words)
        for message in messages
        for words in message.split(VARYING_PART)
        if words.strip() not in source
    ]
    assert missing == []
