import pickle
import subprocess
import sys
from dataclasses import replace

import pytest

from hitparade.config.loader import load_deployment, parse_deployment, presets
from hitparade.core.errors import InputError

VALID = """\
name: shop
fields: {country: label, amount: decimal}
windows:
  day: {calendar: day}
  hot: {decay: 2h}
charts:
  sales: {sum: amount, by: [country]}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("charts:", "chart:", "f.yaml:6:1: unknown key 'chart'; did you mean 'charts'?"),
        (
            "by: [country]",
            "by: [contry]",
            "f.yaml:7:29: charts.sales.by: unknown field 'contry'; did you mean 'country'?",
        ),
        ("by: [country]", "windows: [days]", "unknown window 'days'; did you mean 'day'?"),
        ("by: [country]", "rollup: [country]", "unknown dimension 'country'"),
        (
            "by: [country]",
            "max: amount",
            "exactly one of sum, mean, max, min, last, distinct, score, not sum and max",
        ),
        ("by: [country]", "top: 0", "a whole number from 1 to 100,000"),
        ("by: [country]", "ties: earliest", "a score changes with no event, so none is reached earliest"),
        ("sum: amount", "max: amount", "'hot' is a decay or velocity window"),
        ("country: label", "country: lable", "did you mean 'label'?"),
        (
            "country: label",
            "country: label, rank: integer",
            "'rank' is the name of a parameter or output column",
        ),
        ("country: label", "country: label, K: integer", "'K' is the name of a parameter or output column"),
        ("country: label", "country: label, country: string", "'country' is given twice"),
        ("decay: 2h", "decay: 2 hours", "'2 hours' is not a duration"),
        ("decay: 2h", "rolling: 1h", "'step' is missing"),
        ("decay: 2h", "rolling: 1h, step: 7m", "the step must divide"),
        ("decay: 2h", "velocity: {fast: 2h, slow: 1h}", "must be shorter than the slow one"),
        ("name: shop", "name: a:b", "'a:b' cannot be a name"),
        ("name: shop", "name: shop\ntimezone: Europe/Londn", "did you mean 'Europe/London'?"),
        ("name: shop", "name: shop\ncolumns: {item: sku}", "did you mean 'item_id'?"),
        ("name: shop", "name: shop\nstream: {pinned: [{chart: sale}]}", "did you mean 'sales'?"),
        ("name: shop", "name: shop\nstream: {pinned: [{chart: sales, amount: 1}]}", "unknown key 'amount'"),
        ("name: shop", "name: [shop", "not valid YAML"),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_the_nearest_name(old, new, message):
    with pytest.raises(InputError) as refusal:
        parse_deployment(VALID.replace(old, new), "f.yaml")
    assert message in str(refusal.value)
    assert str(refusal.value).startswith("f.yaml:")


def test_a_chart_defaults_to_every_window_every_rollup_and_a_thousand_entries():
    chart = parse_deployment(VALID).charts["sales"]
    assert ([w.name for w in chart.windows], chart.rollup, chart.top) == (["day", "hot"], ("country",), 1000)


def test_names_that_yaml_would_make_booleans_or_numbers_stay_names():
    deployment = parse_deployment(VALID.replace("sales:", "on:").replace("  day:", "  2025:"))
    assert (list(deployment.charts), list(deployment.windows)) == (["on"], ["2025", "hot"])


def test_only_what_changes_the_boards_changes_the_definition():
    definition = parse_deployment(VALID).definition
    assert parse_deployment(f"# a comment\n{VALID}stream: {{tick: 1s}}").definition == definition
    assert parse_deployment(VALID.replace("2h", "3h")).definition != definition


def test_a_deployment_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "f.yaml").write_bytes(f"# café\n{VALID}".replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_deployment(str(tmp_path / "f.yaml")) == parse_deployment(VALID)


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_a_deployment_in_another_encoding_is_refused(tmp_path, encoding, line):
    (tmp_path / "f.yaml").write_bytes(f"\n# café\n{VALID}".encode(encoding))
    with pytest.raises(InputError, match=f"line {line} is not UTF-8. Save"):
        load_deployment(str(tmp_path / "f.yaml"))


@pytest.mark.parametrize("encoding", ["ansi-ish", "hex"])
def test_an_encoding_must_be_one_of_text(encoding):
    with pytest.raises(InputError, match=f"unknown encoding '{encoding}'"):
        parse_deployment(f"{VALID}encoding: {encoding}")


def test_the_appstore_preset_has_a_trending_top_100_and_three_top_1000s():
    for chart in load_deployment("appstore").charts.values():
        lengths = {window.name: chart.length(window) for window in chart.windows}
        assert lengths == {"trending": 100, "daily": 1000, "weekly": 1000, "all": 1000}


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(InputError, match=r"did you mean 'appstore'\? Valid: " + ", ".join(presets())):
        load_deployment("apstore")


def test_a_no_break_space_is_named():
    with pytest.raises(InputError, match="Line 1 has a no-break space"):
        parse_deployment("name:\u00a0shop\nfields: {}")


def doubling(levels, form):
    """Charts that each name the one before twice."""
    lines = (f"  c{n + 1}: &c{n + 1} {form.replace('@', f'*c{n}')}\n" for n in range(levels))
    return VALID + "  c0: &c0 {sum: amount}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (doubling(15, "{<<: [@, @]}"), r"f.yaml:\d+:\d+: aliases may repeat 100,000 values"),
        (doubling(90, "[@, @]"), "aliases may repeat 100,000 values"),
        (VALID + f"sheets: [&a {'x' * 100_000}{', *a' * 11}]", "1,000,000 characters"),
        (doubling(150, "{<<: @}"), "100 levels deep"),
        (VALID + "spark: &a {<<: [*a]}", "f.yaml:8:8: this holds an alias of itself"),
    ],
    ids=["merges", "lists", "text", "chain", "loop"],
)
def test_aliases_that_multiply_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_deployment(text, "f.yaml")


def test_a_thousand_charts_can_merge_shared_settings_and_the_first_source_wins():
    shared = "  a: &a {sum: amount, top: 5}\n  b: &b {<<: *a, top: 7, by: [country]}\n"
    many = "".join(f"  c{n}: {{<<: [*a, *b], windows: [day]}}\n" for n in range(1000))
    charts = parse_deployment(VALID + shared + many).charts
    assert (charts["b"].top, charts["c999"].top, charts["c999"].by) == (7, 5, ("country",))


def test_a_mistake_in_a_list_or_a_merged_mapping_is_refused_on_its_own_line():
    with pytest.raises(InputError, match=r"^f.yaml:11:5: kafka.topics: 'a b' is not a Kafka topic name"):
        parse_deployment(f"{VALID}kafka:\n  topics:\n  - fine\n  - a b\n", "f.yaml")
    with pytest.raises(InputError, match=r"^f.yaml:8:20: batch.dedupe: '007' is not a duration"):
        parse_deployment(VALID + "spark: &a {dedupe: 007}\nbatch: {<<: *a}", "f.yaml")


@pytest.mark.parametrize("preset", presets())
def test_a_deployment_can_be_pickled_and_changed_and_holds_nothing_of_the_parser(preset):
    deployment = load_deployment(preset)
    pickled = pickle.dumps(deployment)
    assert pickle.loads(pickled) == deployment
    assert b"config.document" not in pickled
    assert replace(deployment.service, title="other").memory == 256_000_000


def test_the_command_line_and_the_client_are_imported_without_pydantic():
    code = "import sys, hitparade.cli.main, hitparade.client; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
