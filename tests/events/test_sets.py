"""Sets and optional times read alike on every way in."""

import csv
import json
from datetime import UTC, date, datetime
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from openpyxl import Workbook

from hitparade.config.catalog import as_catalog
from hitparade.config.interface import interface_hash
from hitparade.core.errors import InputError
from hitparade.events.avro.decoder import AvroSchema
from hitparade.events.clean import typed
from hitparade.events.cutting import FEWEST_OF_A_SHAPE, cut_fields
from hitparade.events.files.staging import stage
from hitparade.events.json_fields import NOT_SINGLE
from hitparade.ingest.sifting.fingerprints import hashes
from hitparade.service.admission import Admission, Refused
from hitparade.service.posted_events import event_schema
from support.avro import encode, logical, record
from support.reading import ARRIVAL, T, deployment_with, from_file, from_messages, sent_and_read

FIELDS = 'fields: {genres: {labels: "|"}, artists: strings, released: time}\ntimezone: Europe/Berlin\n'
MUSIC = deployment_with(FIELDS, by="genres")
COLUMNS = ("genres", "artists", "released")
NESTED = "genres has an object or an inner list, and a set holds only plain values"

PLAYS = [
    {
        "item_id": "a",
        "ts": T,
        "genres": ["Pop| Rock", "pop"],
        "artists": ["A|B", 'É "x"'],
        "released": date(2031, 7, 1),
    },
    {"item_id": "b", "ts": T, "genres": [" ", None], "artists": [], "released": None},
    {"item_id": "c", "ts": T, "genres": None, "artists": ["[a]"], "released": date(1965, 1, 1)},
]
READ = [
    (["pop", "rock"], ["A|B", 'É "x"'], datetime(2031, 6, 30, 22, tzinfo=UTC)),
    (None, None, None),
    (None, ["[a]"], datetime(1964, 12, 31, 23, tzinfo=UTC)),
]


def cells(spell):
    return [list(PLAYS[0]), *([spell(v) if type(v) is list else v for v in p.values()] for p in PLAYS)]


def save_csv(path, spell):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(cells(spell))


def save_workbook(path):
    book = Workbook()
    for row in cells(json.dumps):
        book.active.append(row)
    book.save(path)


SAVES = {
    "json": lambda path: path.write_text(json.dumps(PLAYS, default=str)),
    "csv": lambda path: save_csv(path, json.dumps),
    "csv from pandas": lambda path: save_csv(path, lambda values: str(list(filter(None, values)))),
    "workbook": save_workbook,
    "parquet": lambda path: pq.write_table(pa.Table.from_pylist(PLAYS), path),
    "delta": lambda path: write_deltalake(path, pa.Table.from_pylist(PLAYS)),
}


def of_values(name, values, deployment=MUSIC):
    messages = [json.dumps({"item_id": "a", "ts": T, name: value}) for value in values]
    return [each if type(each) is str else each[0] for each in from_messages(messages, deployment, name)]


@pytest.mark.parametrize("kind", SAVES)
def test_sets_and_times_read_the_same_however_the_file_was_saved(tmp_path, kind):
    SAVES[kind](path := tmp_path / "plays")
    assert from_file(path, MUSIC, *COLUMNS) == READ
    assert sent_and_read(path, MUSIC, *COLUMNS) == READ


def test_avro_gives_the_same():
    texts = ["null", {"type": "array", "items": ["null", "string"]}]
    day = ["null", logical("int", "date")]
    schema = record("Play", item_id="string", ts="long", genres=texts, artists=texts, released=day)
    deployment = deployment_with(FIELDS + "kafka: {format: avro, schema: play.avsc}")
    messages = [encode(schema, play) for play in PLAYS]
    assert from_messages(messages, deployment, *COLUMNS, writers=AvroSchema.parse([schema])) == READ


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Pop", ["pop"]),
        (r'{pop,"Hip \"Hop\", old",NULL}', ["pop", 'hip "hop", old']),
        ("{}", None),
        ("['pop' 'rock'\n 'folk']", ["pop", "rock", "folk"]),
        ("['pop', None]", ["pop"]),
        ("[dunkelbunt]", ["[dunkelbunt]"]),
        (
            "[pop, rock]",
            "genres is a list without quotes, in which a comma may be part of a value: write it as JSON",
        ),
        ("Pop|| rock |POP", ["pop", "rock"]),
        (["E\u0301", "é", 7, 1.5, True], ["é", "7", "1.5", "true"]),
        (7, ["7"]),
        ("[untitled]", ["[untitled]"]),
        ("NA", ["na"]),
        ("|", None),
        ({"name": "pop"}, NESTED),
        (["pop", {"name": "rock"}], NESTED),
        ([["pop"]], NESTED),
        (r'["\ud800"]', "genres has half of a Unicode surrogate pair"),
        (["x" * 1024, "y" * 1024], ["x" * 1024, "y" * 1024]),
        (["x" * 1025], "genres has a value that is longer than 1,024 characters"),
        ([*range(1000), 0], list(map(str, range(1000)))),
        (list(range(1001)), "genres has more than 1,000 values"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_set_is_cleaned_or_rejected(value, expected):
    assert of_values("genres", [value]) == [expected]


def test_only_a_dimension_needs_short_values():
    assert of_values("artists", [["x" * 2000]]) == [["x" * 2000]]


def test_messages_with_lists_are_cut_and_read_as_when_decoded():
    random = Random(1)
    pool = ["Pop", "a|b", "é", "", " ", "]", ",", 7, 1.5, True, None] * 9 + ['"', "\\", ":", '":', ["x"], {}]
    values = [random.choice([random.choices(pool, k=n % 4), random.choice(pool)]) for n in range(900)]
    messages = [json.dumps({"item_id": "a", "genres": each, "ts": T}, ensure_ascii=False) for each in values]
    assert cut_fields(pa.array(messages), MUSIC)[1].sum() > 750
    few = FEWEST_OF_A_SHAPE - 1
    parts = (from_messages(messages[n : n + few], MUSIC, "genres") for n in range(0, len(messages), few))
    assert from_messages(messages, MUSIC, "genres") == [row for part in parts for row in part]


@pytest.mark.parametrize("save", [pq.write_table, lambda table, path: write_deltalake(path, table)])
def test_typed_lists_outlast_each_and_objects_in_them_are_rejects(tmp_path, save):
    orders = [
        {"ts": T, "tags": ["A"], "genres": None, "lines": [{"sku": "a", "sizes": [1.0, 2.5]}, {"sku": "b"}]},
        {"ts": T, "tags": None, "genres": [{"name": "pop"}], "lines": [{"sku": "c", "sizes": []}]},
    ]
    save(pa.Table.from_pylist(orders), path := tmp_path / "orders")
    deployment = deployment_with(
        "fields: {tags: labels, sizes: strings, genres: labels}\n"
        "columns: {item_id: lines.sku, sizes: lines.sizes}\neach: lines"
    )
    assert from_file(path, deployment, "tags", "sizes") == [(["a"], ["1", "2.5"]), (["a"], None), NESTED]


def test_a_list_for_a_single_value_points_to_both_remedies():
    assert "`labels`" in NOT_SINGLE
    assert "`each`" in NOT_SINGLE


def test_an_optional_time_may_be_missing_or_far_off_but_not_wrong():
    assert of_values(
        "released", ["NA", "", T * 1000, "9999-12-31 00:00Z", "soon", "1/2/2025", "0000-06-01"]
    ) == [
        None,
        None,
        datetime.fromtimestamp(T, UTC),
        datetime(9999, 12, 31, tzinfo=UTC),
        "released is not a time",
        "released needs a date_order",
        "released is outside the years 1 to 9999",
    ]


def test_an_optional_time_is_never_guessed_into_the_future():
    unclear = "released is unclear about its century: write it as 1965-07-25"
    found = of_values("released", [63_072_000_000, "25/07/65", "25/01/75 00:00Z", "2065-01-25 00:00Z"])
    assert found == [unclear, unclear, datetime(1975, 1, 25, tzinfo=UTC), datetime(2065, 1, 25, tzinfo=UTC)]


def test_a_file_settles_its_date_order_for_all_its_times(tmp_path):
    (path := tmp_path / "plays").write_text("item_id,ts,released\na,13/6/2025,1/2/2025 1:00\n")
    for read in (from_file, sent_and_read):
        assert read(path, MUSIC, "released") == [(datetime(2025, 2, 1, tzinfo=UTC),)]
    path.write_text(f"item_id,ts,released\na,{T},1/2/2025\n")
    with pytest.raises(InputError, match="date_order: day-first"):
        from_file(path, MUSIC)
    path.write_text(f"item_id,ts,released\na,{T},20250201\nb,{T},\n")
    with pytest.raises(InputError, match=r"'20250201'.*time_numbers: yyyymmdd"):
        from_file(path, MUSIC)


def test_a_catalog_has_them_too_and_its_names_may_be_in_any_column(tmp_path):
    catalog = as_catalog(deployment_with(FIELDS + "columns: {name: title}\nduplicates: latest"))
    (path := tmp_path / "songs").write_text(
        "item_id,Title,genres,released\na,Intro,Pop|Rock,13/1/2025 1:00\n"
    )
    with stage([path], catalog) as staged:
        (row,) = pa.record_batch(typed(next(staged.batches()), catalog)).to_pylist()
    released = datetime(2025, 1, 13, tzinfo=UTC)
    expected = {"item_id": "a", "name": "Intro", "genres": ["pop", "rock"], "released": released}
    assert {name: value for name, value in row.items() if value} == expected


def test_a_fingerprint_goes_by_the_values_and_not_their_spelling():
    rows = {
        "item_id": ["a"] * 4,
        "genres": ["Pop|Rock", '["rock", "pop"]', "pop", "Pop|Rock"],
        "released": ["2025-06-10 14:00", str(T), str(T), "2025-06-11"],
    }
    first, same, *others = hashes(pa.table(rows), MUSIC)["row_hash"].to_pylist()
    assert first == same
    assert first not in others


def test_the_service_takes_and_describes_them():
    bodies = [{"item_id": "a", "genres": ["pop"], "released": "2031-01-01"}, {"item_id": "a", "genres": [{}]}]
    good, bad = Admission(MUSIC).many(json.dumps(bodies).encode(), ARRIVAL)
    assert from_messages([good.message], MUSIC, "genres") == [(["pop"],)]
    assert bad == Refused("genres", NESTED)
    members = event_schema(MUSIC.fields, {})["properties"]
    assert members["genres"]["oneOf"][0]["type"] == "array"
    assert ["arrival" in members[name]["description"] for name in ("ts", "released")] == [True, False]


def test_the_interface_covers_marks_and_duplicates_only_where_they_are_used():
    others = [FIELDS, FIELDS.replace("|", ";"), FIELDS + "duplicates: latest"]
    assert len({interface_hash(deployment_with(each)) for each in others}) == 3
    assert interface_hash(deployment_with("")) == "2c2ac48d61e8d11e"
