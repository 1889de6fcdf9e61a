"""Finds a deployment file or preset and validates it."""

from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError, unknown

CONF = Path(__file__).parent.parent / "conf"

_LARGEST_FILE = 1_000_000


def presets() -> list[str]:
    """Lists the presets as resources, since spark-submit may have the package in a .zip."""
    names = (each.name for each in files("hitparade.conf").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def load_deployment(path_or_preset: str) -> Deployment:
    path: Traversable = Path(path_or_preset)
    if path_or_preset in presets() and not path.is_file():
        path = files("hitparade.conf") / f"{path_or_preset}.yaml"
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except FileNotFoundError:
        problem = f"{path}: no such deployment file"
        if not Path(path_or_preset).suffix:
            problem += f", and {unknown('preset', path_or_preset, presets())}"
        raise InputError(problem) from None
    except OSError as error:
        raise InputError(f"{path}: cannot read the deployment file: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{path}: a deployment file may be 1 MB at most")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8. Save the deployment file as UTF-8.") from None
    return parse_deployment(text, str(path))


def parse_deployment(text: str, file: str = "deployment") -> Deployment:
    # Pydantic is slow to import, and neither `--help` nor a client that only reads Redis needs it.
    from hitparade.config.deployment_file import read_deployment

    return read_deployment(text, file)


def encoding_problem(name: str) -> str | None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        return f"unknown encoding '{name}'; use a codec name of Python's, such as windows-1252"
    return None
