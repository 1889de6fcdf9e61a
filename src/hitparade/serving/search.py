"""Says whether an item's id or name holds what a reader has typed, whatever its case and accents."""

import unicodedata


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def is_match(wanted: str, item: str, name: str | None) -> bool:
    """`wanted` is folded already."""
    return wanted in folded(item) or (name is not None and wanted in folded(name))
