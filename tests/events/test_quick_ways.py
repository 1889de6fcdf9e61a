"""Whatever way a value is read, and whatever is beside it, the result is the same."""

import json
from random import Random

import pyarrow as pa
import pytest

from hitparade.events import cutting, messages
from hitparade.events.columns import read_column
from hitparade.events.messages import message_texts
from hitparade.events.times.reading import read_time
from hitparade.events.values import as_decimal, as_integer
from support.odd_messages import (
    BROKEN,
    SETTINGS,
    TIMES,
    VALUES,
    Json,
    mutated,
    setting,
    some_number,
    some_object,
    some_time,
    write,
)

USUAL = ["a", "", "B c", 7, -12, Json("1.50"), Json("-0.0"), Json("1E5"), True, False, None, None]
TRICKY = [
    *(":", '":', 'a"', "\\", "null", "#0", "}", '","ts":"', "a\nb", '{"sku": "x", "id": 1, "price": 2}'),
    *(Json('"é"'), Json(r'"\/\u00E9"'), Json('"a\nb"'), Json(r'"\x"'), Json("01"), Json("-0"), Json("1.")),
    *(["a", 1], [":"], [[1]], [{"ts": 1}], (("sku", "x"),)),
]


def refilled(layout, pick):
    return tuple((key, refilled(inner, pick) if type(inner) is tuple else pick()) for key, inner in layout)


def batch_of_few_shapes(random, deployment):
    """Most messages differ from some other only in their values."""

    def layout():
        keys = [key for name, field in deployment.fields.items() for key in (name, field.source)]
        return some_object(random, [(key, 0) for key in random.choices([*keys, "other.x", 'a":'], k=8)])

    def pick():
        return random.choice(random.choices([USUAL, TRICKY, VALUES], [30, 1, 1])[0])

    def message(layout, spacing):
        text = write(refilled(layout, pick)).replace('": ', spacing)
        damaged = [mutated(random, text, '{}[]",:\\0-.e \n\0'), text + text, text + "\n", f"{text}\n{text}"]
        whole = random.choices([text, *damaged], [30, 4, 1, 1, 1])[0].encode()
        return random.choices(
            [whole, whole.replace(b"a", b"\xe9"), random.choice([*BROKEN, None])], [50, 1, 1]
        )[0]

    shapes = [(layout(), random.choice(['":', '":', '": ', '":\n', '" :'])) for _ in range(3)]
    return [message(*random.choice(shapes)) for _ in range(150)]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_message_that_is_cut_has_the_texts_of_one_that_is_decoded(name, monkeypatch):
    deployment = setting(name)[0]
    random = Random(name)
    cut = 0
    monkeypatch.setattr(cutting, "FEWEST_OF_A_SHAPE", 2)
    for _ in range(25):
        values = pa.array(batch_of_few_shapes(random, deployment), pa.binary()).slice(random.randrange(9))
        monkeypatch.setattr(messages, "FEWEST_OF_A_SHAPE", 2)
        quick = pa.record_batch(message_texts(values, deployment))
        quick.validate(full=True)
        monkeypatch.setattr(messages, "FEWEST_OF_A_SHAPE", len(values) + 1)
        assert quick.to_pylist() == pa.record_batch(message_texts(values, deployment)).to_pylist()
        row = random.randrange(len(values))
        assert quick.slice(row, 1) == pa.record_batch(message_texts(values.slice(row, 1), deployment))
        cut += cutting.cut_fields(quick["_raw"], deployment)[1].sum()
    assert cut > 500


def test_only_the_bad_messages_of_a_batch_are_decoded(monkeypatch):
    events = [{"item_id": f"é{n}", "ts": n} | ({"price": 0.5} if n % 3 else {}) for n in range(3000)]
    values = [json.dumps(event).encode() for event in events]
    values[0], values[600], values[2999] = b"\xff", values[600][:-1], None
    decoded = []
    monkeypatch.setattr(messages, "decode", decoded.append)
    texts = message_texts(pa.array(values), setting("flat")[0])
    assert decoded == ["/w==", values[600].decode(), ""]
    assert texts["item_id"].to_pylist() == [None if n in (0, 600, 2999) else f"é{n}" for n in range(3000)]


@pytest.mark.parametrize("name", SETTINGS)
def test_a_column_of_times_is_read_as_each_time_is(name):
    (deployment, arrival) = setting(name)
    random = Random(name)
    days = [
        f"{year}-{month:02}-{day}"
        for year in (2000, 2023, 2096)
        for month in range(14)
        for day in (28, 29, 31)
    ]
    times = [*TIMES, *days, *(some_time(random, arrival, deployment.zone) for _ in range(3000))]
    texts = [*map(str, times), *(some_number(random) for _ in range(1000))]
    read = read_column(pa.array([*texts, None]), "timestamp", deployment).view("int64").to_pylist()
    assert read == [*(read_time(text, deployment) for text in texts), None]


@pytest.mark.parametrize(("kind", "read_one"), [("integer", as_integer), ("decimal", as_decimal)])
def test_a_column_of_numbers_is_read_as_each_number_is(kind, read_one):
    random = Random(kind)
    halves = [
        f"{sign}{whole}.{part}5"
        for sign in ("", "-")
        for whole in (0, "9" * 18)
        for part in ("0" * 6, "9" * 6)
    ]
    texts = [*halves, *(some_number(random) for _ in range(5000))]
    read = read_column(pa.array([*texts, None]), kind, setting("flat")[0])
    assert read.to_pylist() == [*map(read_one, texts), None]
