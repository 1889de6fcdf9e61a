"""Records the definitions that a lake has had. One is current, and a job under an earlier one is refused.

A definition takes over with a new generation, and its boards replace those of all earlier generations.
"""

from functools import lru_cache
from typing import Any

from hitparade.config.loader import parse_deployment
from hitparade.config.model import Deployment
from hitparade.core.clock import now
from hitparade.core.errors import HitparadeError, InputError
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake

_LOCK = "definitions"
_parsed = lru_cache(64)(parse_deployment)


def propose_generation(lake: ReadableLake) -> int:
    """Returns the generation for this definition. It is a time, so that two lakes never share one."""
    generation, definition = _current(lake)
    if definition == lake.deployment.definition:
        return generation
    require_not_superseded(lake)
    return _after(generation)


def claim_generation(lake: Lake, proposed: int | None = None) -> int:
    """Makes the lake's deployment the current definition.

    A long job claims what it `proposed` at its start, so a definition that took over since stays current.
    """
    with lake.lock(_LOCK):
        generation, definition = _current(lake)
        if definition == lake.deployment.definition:
            return generation
        claimed = propose_generation(lake) if proposed is None else proposed
        if claimed > generation:
            _record(lake, claimed, lake.deployment.definition)
        return claimed


def start_generation(lake: Lake, above: int = 0) -> None:
    """Starts a new generation, whatever the lake and Redis hold. A stream that is running stops."""
    with lake.lock(_LOCK):
        _record(lake, _after(max(above, _current(lake)[0])), lake.deployment.definition)


def require_generation(lake: ReadableLake, generation: int) -> None:
    if _current(lake)[0] != generation:
        raise HitparadeError(
            f"Another job has published {lake.deployment.name} under a changed definition, or has started "
            "its boards anew. Start the stream again with the current deployment file."
        )


def require_not_superseded(lake: ReadableLake) -> None:
    published = _published(lake)
    is_ours = [lake.deployment.is_known_as(definition) for _, definition in published]
    if any(is_ours) and not is_ours[-1]:
        raise InputError(
            f"This file defines {lake.deployment.name} as it was before its charts were last changed. "
            "Use the current file. To go back to this one, run `hitparade batch hourly --redefine`."
        )


def current_definition(lake: ReadableLake) -> str:
    return _current(lake)[1]


def generations(lake: ReadableLake) -> set[int]:
    return {generation for generation, _ in _published(lake)}


def described_definitions(lake: ReadableLake) -> dict[str, Deployment]:
    """Returns the deployments by their hashes, the latest last. Release 0.1.0 described none."""
    return {name: _parsed(text) for name, text in _descriptions(lake).items()}


def latest_description(lake: ReadableLake) -> Deployment | None:
    """Returns the current definition's deployment, or the last job's if nothing has been published."""
    texts = _descriptions(lake)
    text = texts.get(current_definition(lake) or next(reversed(texts), ""))
    return parse_deployment(text) if text else None


def describe(lake: Lake) -> None:
    """Keeps the deployment's fields and charts, also under the hash that release 0.1.0 gave them."""
    deployment = lake.deployment
    with lake.lock(_LOCK):
        texts = _descriptions(lake)
        earlier = {name for _, name in _published(lake) if name not in texts and deployment.is_known_as(name)}
        for name in earlier | {deployment.definition}:
            if texts.get(name) != deployment.description:
                _record(lake, 0, name)


def _after(generation: int) -> int:
    return max(now() // 1000, generation + 1)


def _record(lake: Lake, generation: int, definition: str) -> None:
    number = max((row["number"] or 0 for row in _rows(lake)), default=0) + 1
    row = {"generation": generation, "definition": definition, "number": number}
    lake.add_rows("definitions", [row | {"description": lake.deployment.description}])


def _rows(lake: ReadableLake) -> list[dict[str, Any]]:
    return [{"number": None, "description": None} | row for row in lake.rows("definitions")]


def _descriptions(lake: ReadableLake) -> dict[str, str]:
    texts: dict[str, str] = {}
    for row in sorted((row for row in _rows(lake) if row["description"]), key=lambda row: row["number"]):
        texts.pop(row["definition"], None)
        texts[row["definition"]] = row["description"]
    return texts


def _published(lake: ReadableLake) -> list[tuple[int, str]]:
    return sorted((row["generation"], row["definition"]) for row in _rows(lake) if row["generation"])


def _current(lake: ReadableLake) -> tuple[int, str]:
    return max(_published(lake), default=(0, ""))
