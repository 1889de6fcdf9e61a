"""How far into Kafka the published boards reach. With it, a service that has no lake can measure lag."""

import json
from collections.abc import Mapping
from typing import cast

from hitparade.boards.connection import connect
from hitparade.boards.keys import Keys


def note_offsets(url: str, deployment_name: str, offsets: Mapping[str, int]) -> None:
    with connect(url) as client:
        client.set(Keys(deployment_name).offsets, json.dumps(offsets))


def noted_offsets(url: str, deployment_name: str) -> dict[str, int]:
    with connect(url) as client:
        return dict(json.loads(cast(str | None, client.get(Keys(deployment_name).offsets)) or "{}"))
