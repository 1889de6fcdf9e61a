"""Reads the examples of a page under docs/, so that a test can follow them as a reader would."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]

_FILE = r"Save\s+this\s+as\s+`(?P<name>[^`]+)`:\n\n```\w+\n(?P<text>[^`]*)```"
_OUTPUT = r"(?:(?!{prompt}|```).*\n)*"


class File(NamedTuple):
    """A file that the page tells its reader to save."""

    name: str
    text: str


class Command(NamedTuple):
    """A command, and the output that the page shows below it."""

    line: str
    shown: str

    def shows(self, output):
        """Says whether the page shows this output. On the page, `...` stands for any text."""
        pattern = ".*".join(map(re.escape, self.shown.strip().split("...")))
        return bool(re.fullmatch(pattern, output.strip(), re.DOTALL))


def read_page(name):
    return (ROOT / "docs" / name).read_text()


def steps_of(text, prompt="$ "):
    """Returns the files and the commands in the text, in their order."""
    prompt = re.escape(prompt)
    command = rf"^{prompt}(?P<line>.*)\n(?P<shown>{_OUTPUT.format(prompt=prompt)})"
    return [
        File(found["name"], found["text"]) if found["name"] else Command(found["line"], found["shown"])
        for found in re.finditer(f"{_FILE}|{command}", text, re.MULTILINE)
    ]
