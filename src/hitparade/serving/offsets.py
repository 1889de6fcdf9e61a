"""Notes how far into Kafka the published boards reach, so that a service with no lake can measure lag."""

import json
from collections.abc import Mapping

from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys


def note_offsets(url: str, deployment_name: str, offsets: Mapping[str, int]) -> None:
    with connect(url) as client:
        client.set(Keys(deployment_name).offsets, json.dumps(offsets))
