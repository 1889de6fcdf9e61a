"""Rewrites the text of a deployment's SQL, without Spark."""

import re
from collections.abc import Mapping

_TOKEN = re.compile(
    r"""
    (?P<comment> --[^\n]* | /\*.*?\*/ )
    | [rR] (?: '[^']*' | "[^"]*" )
    | [xX]? (?: '(?:[^'\\]|\\.|'')*' | "(?:[^"\\]|\\.|"")*" )
    | `(?:[^`]|``)*`
    | \d[\w.]* (?: (?<=[eE]) [-+]\w+ )?
    | \w+
    | <=> | <> | [<>!=]= | \|\| | :: | -> | << | >>>? | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_KEYWORDS = {"and", "or", "not", "in", "case", "when", "then", "else", "between"}
_ANY_CASE = "collate({}, 'UTF8_LCASE')"
_ANY_CASE_SET = "transform({}, _label -> collate(_label, 'UTF8_LCASE'))"


def evenly_spaced(sql: str) -> str:
    """Returns the same SQL with no comments, and with the spaces that most people would put."""
    text = ""
    previous = "("
    is_sign = False
    for token in (match[0] for match in _TOKEN.finditer(sql) if not match["comment"]):
        follows_value = previous.lower() not in _KEYWORDS and bool(re.search(r"[\w)\]'\"`]$", previous))
        is_call = token in ("(", "[") and follows_value
        is_attached = is_sign or is_call or token in (")", "]", ",", ".") or previous in ("(", "[", ".")
        text += token if is_attached else f" {token}"
        previous = token
        is_sign = token == "-" and not follows_value
    return text


def with_caseless_labels(sql: str, types: Mapping[str, str]) -> str | None:
    """Returns the SQL with each label compared in any letter case, or None if that would change nothing.

    Labels are stored in lower case. So SQL that has no other text keeps its speed and its stored hash.
    """
    kinds = {name.lower(): kind for name, kind in types.items()}
    tokens = [match for match in _TOKEN.finditer(sql) if not match["comment"]]
    texts = ["", *(match[0] for match in tokens), ""]
    labels = []
    map_keys = []
    calls = [""]
    has_capitals = False
    for match, before, after in zip(tokens, texts, texts[2:], strict=False):
        name = match[0].strip("`").lower()
        if name in ("(", ")"):
            calls = [*calls, before.lower()] if name == "(" else calls[:-1] or [""]
        elif _is_string(match[0]):
            has_capitals |= match[0] != match[0].lower()
            if calls[-1] == "map":  # Spark looks a label up only among keys that compare as it does.
                map_keys.append(match)
        elif kinds.get(name) in ("label", "labels") and _is_column(before.lower(), after.lower()):
            labels.append(match)
        else:
            has_capitals |= kinds.get(name) in ("string", "strings")
    if not (labels and has_capitals):
        return None
    for match in sorted([*labels, *map_keys], key=re.Match.start, reverse=True):
        is_set = kinds.get(match[0].strip("`").lower()) == "labels"
        sql = (
            sql[: match.start()]
            + (_ANY_CASE_SET if is_set else _ANY_CASE).format(match[0])
            + sql[match.end() :]
        )
    return sql


def _is_string(token: str) -> bool:
    return token.endswith(("'", '"'))


def _is_column(before: str, after: str) -> bool:
    """Tells by its neighbours that a word such as `day` is a field, and no function, type or unit."""
    follows_value = before[:1].isdigit() or _is_string(before)
    is_keyword = before in (".", "::", "as", "to") or after in ("(", "->", "from")
    return not (follows_value or is_keyword or _is_string(after))
