"""The JSON schemas of the bodies, in OpenAPI 3.0's dialect."""

from hitparade.config.model import Deployment, Field
from hitparade.lake.moderation import ERASE, ERASED, FIELDS
from hitparade.service.admission import LONGEST_BATCH
from hitparade.service.operation import Schema

_TEXT: Schema = {"type": "string"}
_WHOLE: Schema = {"type": "integer"}
_NUMBER: Schema = {"type": "number"}
_FLAG: Schema = {"type": "boolean"}
_TIME: Schema = {"type": "number", "description": "Epoch seconds"}
_MOVEMENT: Schema = {"type": "string", "nullable": True, "enum": ["up", "down", "same", "new", None]}
_EXAMPLES = {"integer": 1, "decimal": 4.99, "boolean": True}


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def shapes(deployment: Deployment) -> dict[str, Schema]:
    dimensions = dict.fromkeys(deployment.dimensions, _TEXT)
    segment = {"chart": _TEXT, "window": _TEXT}
    standing = {"rank": _WHOLE, "score": _NUMBER, "movement": _MOVEMENT, "previous_rank": _or_null(_WHOLE)}
    refused = _array(_object({"index": _WHOLE, "field": _or_null(_TEXT), "reason": _TEXT}))
    window = _object({"name": _TEXT, "kind": _TEXT, "length": _WHOLE})
    chart = {"name": _TEXT, "measure": _TEXT, "by": _array(_TEXT), "rollup": _array(_TEXT)}
    point = _object({"as_of": _TIME, "rank": _or_null(_WHOLE), "score": _or_null(_NUMBER)})
    seen = _object({"rank": _WHOLE, "item_id": _TEXT, "score": _NUMBER}, {"name": _TEXT})
    ids = {"oneOf": [_TEXT, _array(_TEXT)], "description": "Give one of item_id, event_id and user_id"}
    decision = {"action": _TEXT | {"enum": list(FIELDS)}, "who": _TEXT, "why": _TEXT}
    decided = {"decision": _WHOLE, "decided_at": _TIME, "field": _TEXT, "id": _TEXT}
    decided["action"] = _TEXT | {"enum": [*FIELDS, ERASE, ERASED]}
    board = {
        **segment,
        **{"generated_at": _TIME, "as_of": _TIME, "layer": {"type": "string", "enum": ["live", "exact"]}},
        **{"stale": _FLAG, "version": _TEXT, "is_final": _FLAG, "compared_with": _or_null(_TIME)},
        **{"approximate": _FLAG, "max_error": _or_null(_NUMBER)},
        **{"total": _WHOLE, "top": _array(reference("Entry")), "next_cursor": _or_null(_TEXT)},
    }
    return {
        "Event": _event(deployment),
        "Events": _array(reference("Event")) | {"maxItems": LONGEST_BATCH},
        "Accepted": _object({"event_id": _TEXT}),
        "BatchAccepted": _object(
            {"accepted": _WHOLE, "event_ids": _array(_or_null(_TEXT)), "refused": refused}
        ),
        "Entry": _object(
            {"item_id": _TEXT, **standing},
            {"name": _TEXT, deployment.fields["item_id"].source: _TEXT}
            | standing
            | {"count_24h": _or_null(_NUMBER)},
        ),
        "Board": _object(board, dimensions),
        "Popular": _object(
            {
                name: board[name]
                for name in ("window", "generated_at", "as_of", "layer", "stale", "approximate")
            }
            | {"scope": _TEXT, "top": _array(seen), "next_cursor": _or_null(_TEXT)}
        ),
        "Decision": _object(decision, dict.fromkeys(("item_id", "event_id", "user_id"), ids)),
        "Decided": _object({"decision": _WHOLE}),
        "Decisions": _object({"decisions": _array(_object(decision | decided))}),
        "Ranks": _object(
            {"item_id": _TEXT, "ranks": _array(_object(segment | standing | {"stale": _FLAG}, dimensions))}
        ),
        "RankHistory": _object(
            {"item_id": _TEXT, **segment, "peak_rank": _or_null(_WHOLE), "points": _array(point)}, dimensions
        ),
        "Manifest": _object(
            {"name": _TEXT, "title": _TEXT, "tick_seconds": _WHOLE}
            | {"charts": _array(_object(chart | {"windows": _array(window)}))}
        ),
        "Dimensions": _object(
            {"chart": _TEXT, "truncated": _FLAG}
            | {"dimensions": {"type": "object", "additionalProperties": _array(_TEXT)}}
        ),
        "Rejects": _object({"reasons": _array(_object({"reason": _TEXT, "count": _WHOLE}))}),
        "Held": _object({"total": _WHOLE, "events": _array(_object({"event_id": _TEXT, "ts": _TIME}))}),
        **_lookups(deployment),
        "Health": _object({"status": _TEXT}, {"redis": _FLAG, "kafka": _FLAG}),
        "Error": _object(
            {"error": _TEXT, "field": _or_null(_TEXT)}, {"valid": _array(_TEXT), "refused": refused}
        ),
    }


def _lookups(deployment: Deployment) -> dict[str, Schema]:
    """Of the leaderboard and counter routes."""
    others = {name: _value(field) for name, field in deployment.fields.items() if name != "item_id"}
    values = {field.name for chart in deployment.charts.values() if (field := deployment.value_field(chart))}
    others = {name: schema for name, schema in others.items() if name not in values}
    made = {"total": _WHOLE, "exact": _FLAG, "season": _or_null(_TEXT), "as_of": _TIME, "stale": _FLAG}
    period = dict.fromkeys(("period_start", "period_end"), _or_null(_TIME))
    players = _array(_object({"rank": _WHOLE, "item_id": _TEXT, "score": _NUMBER}))
    counter = {"id": _TEXT, "value": _WHOLE, "as_of": _TIME, "stale": _FLAG, "source": _TEXT}
    hours = _array(_object({"hour": _TIME, "value": _WHOLE, "change": _WHOLE}))
    return {
        "Score": _object({"player": _TEXT, "score": _NUMBER}, others) | {"additionalProperties": False},
        "PlayerRank": _object({"rank": _WHOLE, "score": _NUMBER, "percentile": _NUMBER} | made),
        "Leaderboard": _object(
            {"chart": _TEXT, "window": _TEXT, "layer": _TEXT, "top": players} | made | period
        ),
        "Change": {"type": "object", "properties": {"count": _WHOLE | {"default": 1}} | others},
        "Counter": _object(counter),
        "Counters": _object(
            {
                "counters": _array(
                    _object({"id": _TEXT}, counter | {"value": _or_null(_WHOLE), "error": _TEXT})
                )
            }
        ),
        "CounterHistory": _object({"id": _TEXT, "points": hours}),
    }


def _event(deployment: Deployment) -> Schema:
    """A dotted name stands for nested objects."""
    event: Schema = {"type": "object", "properties": {}}
    for field in deployment.fields.values():
        *outer, last = field.source.split(".")
        holder = event
        for name in outer:
            holder = holder["properties"].setdefault(name, {"type": "object"})
            holder.setdefault("properties", {})
        holder["properties"][last] = _value(field)
        if field.name == "item_id":
            holder["required"] = [last]
    return event


def _value(field: Field) -> Schema:
    if field.type == "timestamp":
        about = "ISO 8601 or an epoch time; left out, the time of arrival"
        return {"oneOf": [_TEXT, _NUMBER], "description": about, "example": "2025-06-10T12:00:00Z"}
    if field.type in _EXAMPLES:
        return {"type": field.type.replace("decimal", "number"), "example": _EXAMPLES[field.type]}
    return _TEXT


def _object(required: dict[str, Schema], optional: dict[str, Schema] | None = None) -> Schema:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _or_null(schema: Schema) -> Schema:
    return schema | {"nullable": True}
