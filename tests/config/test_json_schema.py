"""The JSON Schema that editors use."""

import json
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

from hitparade.config.json_schema import json_schema
from hitparade.config.loader import CONF, parse_deployment, presets

COMMITTED = (files("hitparade.schemas") / "deployment.schema.json").read_text()
SCHEMA = json.loads(COMMITTED)
FEED = (CONF / "feed.yaml").read_text()


def mistakes(text):
    as_json = json.loads(json.dumps(yaml.safe_load(text), default=str))  # An editor takes a date as text.
    return [error.json_path for error in Draft202012Validator(SCHEMA).iter_errors(as_json)]


def test_the_committed_schema_is_current():
    assert f"{json_schema()}\n" == COMMITTED, "see the top of config/json_schema.py for how to write it anew"
    Draft202012Validator.check_schema(SCHEMA)


def test_every_key_has_a_description():
    sections = [SCHEMA, *SCHEMA["$defs"].values()]
    keys = [key for section in sections for key in section.get("properties", {}).items()]
    assert len(keys) > 100
    assert [name for name, key in keys if not key.get("description")] == []


@pytest.mark.parametrize("preset", presets())
def test_a_preset_is_valid(preset):
    assert mistakes((CONF / f"{preset}.yaml").read_text()) == []


@pytest.mark.parametrize(
    "setting",
    [
        "gates: off",
        "gates: {churn: off, volume: {warn: 3}}",
        "stream:",
        "sheets: 2025",
        "kafka: {security: }",
    ],
)
def test_the_short_forms_that_the_loader_takes_are_valid(setting):
    assert parse_deployment(FEED + setting).name == "feed"
    assert mistakes(FEED + setting) == []


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [
        ("people:", "peeple:", "$"),
        ("rollup:", "rolup:", "$.charts.posts"),
        ("events: 200", "event: 200", "$.charts.posts.limits"),
        ("scope: string", "scope: strng", "$.fields.scope"),
        ("decay: 12h", "decay: 12 hours", "$.windows.popular.decay"),
        ("top: 5000", "top: 0", "$.charts.posts.top"),
    ],
)
def test_a_mistake_is_marked(old, new, path):
    assert mistakes(FEED.replace(old, new)) == [path]
