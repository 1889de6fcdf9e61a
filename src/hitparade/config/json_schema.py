"""Prints the deployment file's JSON Schema, with which an editor completes keys and marks mistakes.

Run `python -m hitparade.config.json_schema > schemas/deployment.schema.json` after changing a model.
"""

import json
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from hitparade.config.deployment_file import DeploymentFile


class _AsWritten(GenerateJsonSchema):
    """Describes what the loader takes: any list or mapping may be empty, and a lone value is a list."""

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        listed = super().tuple_schema(schema)
        return {"anyOf": [listed | {"type": ["array", "null"]}, listed["items"]]}

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        return super().dict_schema(schema) | {"type": ["object", "null"]}

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        return super().dataclass_schema(schema) | {"type": ["object", "null"]}

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        """In a model, None means that the key is left out."""
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        is_writable = isinstance(schema.get("default"), str | int | float) and schema["default"] != ""
        return super().default_schema(schema) if is_writable else self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> str:
    # Docstrings are parsed from the source, which is too slow for the loader. The union is there because
    # TypeAdapter takes no config for a bare dataclass.
    config = ConfigDict(use_attribute_docstrings=True, extra="forbid")
    schema = TypeAdapter[Any](DeploymentFile | None, config=config).json_schema(schema_generator=_AsWritten)
    return json.dumps({"$schema": _AsWritten.schema_dialect, **schema}, indent=2)


if __name__ == "__main__":
    print(json_schema())
