"""New Python environments, outside the checkout."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-2000:]
    return result.stdout


def environment_with(folder, *packages):
    """Returns its Python, and the names of all that it has."""
    run(UV, "venv", "--python", sys.executable, folder, cwd=folder.parent)
    python = folder / "bin" / "python"
    run(UV, "pip", "install", "--python", python, *packages, cwd=folder)
    listed = run(UV, "pip", "list", "--python", python, "--format", "freeze", cwd=folder)
    return python, {line.partition("==")[0] for line in listed.split()}
