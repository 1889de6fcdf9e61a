"""Compiles a registry's .proto texts with protoc. Only the driver does, once for each schema."""

import os
import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

_MAIN = "hitparade_main.proto"
_TIMEOUT_S = 30
_CONFLUENT = {
    "confluent/type/decimal.proto": """
        syntax = "proto3";
        package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
    """,
    "confluent/meta.proto": """
        syntax = "proto3";
        package confluent;
        import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }
    """,
}
"""A registry lets a schema import these, and Google's own types, without a reference."""


def compile_schema(text: str, imports: Mapping[str, str]) -> bytes:
    """Returns a FileDescriptorSet whose last file is that of `text`. Raises ValueError if it is invalid."""
    with TemporaryDirectory() as folder:
        sources = Path(folder, "sources")
        for name, content in {**_CONFLUENT, **imports, _MAIN: text}.items():
            if (path := PurePosixPath(name)).is_absolute() or ".." in path.parts:
                raise ValueError(f"it imports {name[:200]!a}, which is no relative path")
            try:
                (sources / path).parent.mkdir(parents=True, exist_ok=True)
                (sources / path).write_text(content, "utf-8")
            except (IsADirectoryError, NotADirectoryError, FileExistsError):
                raise ValueError(f"it imports {name[:200]!a}, which cannot be a file") from None
        result = Path(folder, "descriptors")
        paths = ["--proto_path=.", f"--proto_path=google/type={_google_types()}"]
        options = [*paths, "--include_imports", f"--descriptor_set_out={result}", _MAIN]
        # In a process of its own, since protoc prints its errors, and a strange schema could crash it.
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *options]
        try:
            protoc = subprocess.run(
                command, cwd=sources, capture_output=True, timeout=_TIMEOUT_S, check=False
            )
        except subprocess.TimeoutExpired:
            raise ValueError("it takes too long to compile") from None
        if protoc.returncode:
            errors = [line for line in os.fsdecode(protoc.stderr).splitlines() if "warning" not in line]
            raise ValueError(ascii(errors[0] if errors else "protoc failed")[1:-1][:200])
        return result.read_bytes()


def _google_types() -> Path:
    spec = find_spec("google.type.date_pb2")
    assert spec
    assert spec.origin
    return Path(spec.origin).parent
