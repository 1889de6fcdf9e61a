"""Turns the body of a route that has names of its own, such as `player`, into an event."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from hitparade.config.model import Deployment, Field
from hitparade.core.errors import unknown
from hitparade.events.decoding import decode
from hitparade.events.http.bodies import single_event
from hitparade.schemas.events import SPACES
from hitparade.service.admission import Refused
from hitparade.service.replies import RefusalError


def other_fields(deployment: Deployment, values: Collection[Field]) -> dict[str, Field]:
    """Returns the fields that keep their names in such a body: all but the item's id and these values."""
    return {
        name: each for name, each in deployment.fields.items() if name != "item_id" and each not in values
    }


@dataclass(frozen=True)
class Renaming:
    names: Mapping[str, Field]
    """Holds the members that the body may have, each with the field that it fills."""
    required: Collection[str] = ()
    implied: Mapping[str, Field] = field(default_factory=dict)
    """Holds the members that `completed` adds, each with the field that it fills."""
    completed: Callable[[dict[str, Any]], dict[str, Any]] = dict

    def event(self, body: bytes) -> bytes:
        given = decode(single_event(body if body.strip() else b"{}").decode())
        if not isinstance(given, dict):
            raise RefusalError(422, "the body must be a JSON object")
        for name in given:
            if name not in self.names:
                shown = name[:100].encode(errors="replace").decode()
                raise RefusalError(
                    422, unknown("member", shown, self.names), field=shown, valid=list(self.names)
                )
        for name in self.required:
            text = "" if given.get(name) is None else str(given[name]).strip(SPACES).lower()
            if not text or (text in ("na", "null") and self.names[name].type in ("integer", "decimal")):
                raise RefusalError(422, f"{name} is missing", field=name)
        fields = {**self.names, **self.implied}
        return json.dumps(
            {fields[name].keys[0]: value for name, value in self.completed(given).items()}
        ).encode()

    def refusal(self, refused: Refused) -> Refused:
        """Returns the refusal with the route's name for the field in place of the source's."""
        for name, each in {**self.names, **self.implied}.items():
            if each.source == refused.field:
                return refused._replace(field=name, reason=refused.reason.replace(each.source, name, 1))
        return refused
