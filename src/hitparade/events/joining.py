"""Makes the text of each field from the texts of the deployment's `sources`."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment, Field
from hitparade.events.columns import trimmed

_MIDNIGHT = r"[T ](00?:00(:00(\.0+)?)?Z?|12:00(:00)? ?[Aa][Mm])$"


def joined(texts: Mapping[str, pa.Array], deployment: Deployment) -> dict[str, pa.Array]:
    """Returns the columns, with one for each joined field in place of those of its sources."""
    columns = dict(texts)
    for field in deployment.fields.values():
        if field.parts:
            columns[field.name] = text_of(field, texts)
            for source in field.sources[1:]:
                del columns[source.name]
    return columns


def text_of(field: Field, texts: Mapping[str, pa.Array]) -> pa.Array:
    if not field.parts:
        return texts[field.name]
    finished, text, *others, own = (trimmed(texts[source.name]) for source in field.sources)
    if field.type == "timestamp":  # A spreadsheet or a database gives a date as its midnight.
        text = pc.if_else(others[0].is_valid(), pc.replace_substring_regex(text, _MIDNIGHT, ""), text)
    for part in others:
        text = pc.coalesce(pc.binary_join_element_wise(text, part, " "), text, part)
    return pc.coalesce(finished, text, own)


def fields_among(sources: Collection[str], deployment: Deployment) -> set[str]:
    """Returns the fields that have one of these sources."""
    fields = deployment.fields.values()
    return {field.name for field in fields if any(source.name in sources for source in field.sources)}
