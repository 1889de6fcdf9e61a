"""The OpenAPI document, as a worker makes it. These tests need no server."""

import asyncio
import json

import httpx
import pytest
import schemathesis
from starlette.applications import Starlette

from hitparade.config.loader import CONF, load_deployment, parse_deployment, presets
from hitparade.core.clock import HOUR, now
from hitparade.core.home import Home
from hitparade.service.admission import Admission
from hitparade.service.policy import Policy
from hitparade.service.worker import Worker

ODD_COLUMNS = """
name: shop
fields: {approximate: label, points: integer}
columns: {item_id: order.sku, points: 'size in "'}
windows: {all: {all_time: true}}
charts: {sales: {sum: points, by: [approximate], every_item: true}}
"""


def document_of(deployment):
    async def fetch():
        home = Home.from_environment()
        served = Policy(deployment, is_trial=True).deployment
        worker = Worker(served, home, f"unix://{home.folder}/unused.sock", is_trial=True)
        transport = httpx.ASGITransport(Starlette(routes=worker.serve(served)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return (await http.get("/openapi.json")).json()

    return asyncio.run(fetch())


@pytest.mark.parametrize("preset", presets())
def test_the_document_is_valid_openapi_3_0_and_every_json_route_has_a_schema(preset):
    document = document_of(load_deployment(preset))
    schemathesis.openapi.from_dict(document).validate()
    assert document["openapi"].startswith("3.0.")  # the bundled Swagger UI shows no later version
    in_plain_text = [
        path
        for path, methods in document["paths"].items()
        for operation in methods.values()
        if any("text/plain" in operation["responses"].get(s, {}).get("content", {}) for s in ("200", "202"))
    ]
    assert in_plain_text == ["/metrics"]


def test_the_schemas_have_the_deployment_s_own_members_and_numbers_for_scores_and_times():
    schemas = document_of(parse_deployment(ODD_COLUMNS))["components"]["schemas"]
    board, entry, leaderboard, player, event = (
        schemas[name]["properties"] for name in ("Board", "Entry", "Leaderboard", "Player", "Event")
    )
    assert list(board)[:2] == ["chart", "window"]
    assert board["approximate"] == leaderboard["approximate"] == {"type": "string"}
    assert entry["order.sku"] == player["order.sku"] == {"type": "string"}
    assert entry["score"] == player["score"] == {"type": "number"}
    assert set(entry["movement"]["enum"]) == {"up", "down", "same", "new", None}
    assert leaderboard["period_end"] == {"type": "number", "description": "Epoch seconds", "nullable": True}
    assert "dimensions" not in [*leaderboard, *schemas["Leaderboard"]["required"]]
    assert (event["order"]["required"], event['size in "']["type"]) == (["sku"], "integer")


def test_the_members_of_periods_and_the_attributes_are_optional():
    document = document_of(load_deployment("arcade"))
    schemas = document["components"]["schemas"]
    assert "period" in [each["name"] for each in document["paths"]["/v1/charts"]["get"]["parameters"]]
    assert "back" in schemas["Entry"]["properties"]["period_movement"]["enum"]
    assert "last_period_rank" not in schemas["Entry"]["required"]
    for name in ("Entry", "Player", "PlayerRank"):
        assert schemas[name]["properties"]["attributes"]["type"] == "object"
        assert "attributes" not in schemas[name]["required"]


@pytest.mark.parametrize("preset", presets())
def test_the_example_event_counts_each_time_that_it_is_sent(preset, spark, offline):
    deployment = load_deployment(preset)
    example = document_of(deployment)["components"]["schemas"]["Event"]["example"]
    first, second = (Admission(deployment).one(json.dumps(example).encode(), now()) for _ in range(2))
    assert (first.event_id != second.event_id, now() - first.ts < HOUR) == (True, True)
    offline.config.write_text((CONF / f"{preset}.yaml").read_text())
    boards = offline.rank(first.message.decode() + "\n")
    assert next(iter(deployment.charts)) in {chart for chart, *_ in boards}
