"""Makes the DAGs of the deployments that the environment names, and lists those that have none."""

import os
from pathlib import Path
from typing import NamedTuple

from airflow.sdk import DAG

from hitparade.config.loader import load_deployment, presets
from hitparade.core.errors import InputError
from hitparade.dags.wiring import build_dags

VARIABLE = "HITPARADE_DEPLOYMENTS"


class Found(NamedTuple):
    dags: list[DAG]
    problems: list[str]


def discover() -> Found:
    found = Found([], [])
    sources: list[str] = []
    for entry in filter(None, (os.environ.get(VARIABLE) or "appstore").split(os.pathsep)):
        if not (files := _expand(entry)):
            found.problems.append(f"{VARIABLE}: the folder {entry} has no .yaml or .yml file")
        sources += files
    taken: dict[str, str] = {}
    for source in dict.fromkeys(sources):
        try:
            deployment = load_deployment(source)
            if (first := taken.setdefault(deployment.name, source)) != source:
                raise InputError(f"{source}: the name '{deployment.name}' is taken by {first}")
            found.dags.extend(build_dags(deployment, source))
        except InputError as error:
            found.problems.append(str(error))
    return found


def _expand(entry: str) -> list[str]:
    if entry in presets() or not Path(entry).is_dir():
        return [entry]
    return sorted(str(path) for ending in ("yaml", "yml") for path in Path(entry).glob(f"[!.]*.{ending}"))
