"""Reads and evaluates the formula of a `score` chart. It is arithmetic in doubles, and no SQL."""

import ast
from collections.abc import Callable, Collection, Mapping
from functools import cache, reduce
from typing import Any

from hitparade.core.errors import unknown

_LONGEST = 1000
_DEEPEST = 100
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_SIGNS = {ast.UAdd: "positive", ast.USub: "negative"}
_FUNCTIONS = {
    "sqrt": ("sqrt", 1),
    "ln": ("log", 1),
    "log10": ("log10", 1),
    "pow": ("power", 2),
    "abs": ("absolute", 1),
    "sign": ("sign", 1),
    "least": ("minimum", None),
    "greatest": ("maximum", None),
}
"""Gives each function its name in NumPy, and its number of arguments, or None for two or more."""

_Step = float | str | tuple[str, tuple["_Step", ...]]
"""This is a number, a term's name, or a function of NumPy's with its arguments."""


def terms_in(formula: str, terms: Collection[str]) -> set[str]:
    """Returns the terms that the formula uses. Raises ValueError if it is no formula over them."""

    def used(step: _Step) -> set[str]:
        if isinstance(step, tuple):
            return set[str]().union(*map(used, step[1]))
        return {step} if isinstance(step, str) else set()

    names = used(parsed(formula))
    for name in sorted(names.difference(terms)):
        raise ValueError(unknown("term", name, terms))
    return names


def evaluate(formula: str, terms: Mapping[str, Any], function: Callable[[str], Any]) -> Any:
    """Works the formula out. `function` gives NumPy's functions by name, so that this need not import it."""

    def value(step: _Step) -> Any:
        if not isinstance(step, tuple):
            return terms[step] if isinstance(step, str) else step
        name, arguments = step
        values = list(map(value, arguments))
        return reduce(function(name), values) if values[1:] else function(name)(*values)

    return value(parsed(formula))


@cache
def parsed(formula: str) -> _Step:
    if len(formula) > _LONGEST:
        raise ValueError(f"a formula may have {_LONGEST:,} characters")
    text = " ".join(formula.split())
    try:
        if "#" in text:  # Python would take the rest for a comment.
            raise SyntaxError
        return _step(ast.parse(text, mode="eval").body, 0)
    except (SyntaxError, OverflowError):
        raise ValueError(f"`{text}` is no formula, such as `(total + 30) / (n + 10)`") from None


def _step(node: ast.expr, depth: int) -> _Step:
    def call(name: str, *arguments: ast.expr) -> _Step:
        return name, tuple(_step(each, depth + 1) for each in arguments)

    if depth > _DEEPEST:
        raise ValueError(f"a formula may be {_DEEPEST} operations deep")
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            return float(number)
        case ast.Name(id=name):
            return name
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return call(_OPERATORS[type(operator)], left, right)
        case ast.UnaryOp(sign, operand) if type(sign) in _SIGNS:
            return call(_SIGNS[type(sign)], operand)
        case ast.Call(ast.Name(id=name), arguments, []):
            if name.lower() not in _FUNCTIONS:
                raise ValueError(unknown("function", name, _FUNCTIONS))
            function, count = _FUNCTIONS[name.lower()]
            if len(arguments) != count if count else len(arguments) < 2:
                wanted = {1: "one argument", 2: "two arguments", None: "two arguments or more"}[count]
                raise ValueError(f"{name} takes {wanted}")
            return call(function, *arguments)
    raise ValueError(
        f"a formula has terms, numbers, + - * / and the functions {', '.join(_FUNCTIONS)}, "
        f"and not `{ast.unparse(node)}`. A condition goes into a term"
    )
