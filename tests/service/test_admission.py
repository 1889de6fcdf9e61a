"""The service's own limits and stamps. Another module holds its verdicts equal to the stream's."""

import codecs
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hitparade.config.loader import load_deployment, parse_deployment
from hitparade.core.clock import SECOND
from hitparade.events.http.bodies import BodyError
from hitparade.service.admission import LARGEST_EVENT, Admission, Admitted, Refused

T = 1_730_694_600  # 2024-11-04T04:30:00Z
ARRIVAL = T * SECOND + 250
STAMP = "2024-11-04T04:30:00.000250Z"
APPSTORE = Admission(load_deployment("appstore"))
TOO_DEEP = Refused(None, "nested more than 32 levels deep", 422)
TOO_LARGE = Refused(None, "larger than 995,000 bytes", 413)


def admission_with(columns):
    return Admission(
        parse_deployment(f"""
name: shop
fields: {{n: integer, ok: boolean, price: decimal}}
columns: {columns}
windows: {{all: {{all_time: true}}}}
charts: {{sales: {{sum: price}}}}
""")
    )


def event(*without, **fields):
    record = {"event_id": "e1", "app_id": "a", "ts": T} | fields
    return json.dumps({k: v for k, v in record.items() if k not in without}, ensure_ascii=False).encode()


def with_member(text, *without):
    return event(*without)[:-1] + b", " + text + b"}"


def batch(*entries):
    return b"[" + b",".join(entries) + b"]"


def one(body):
    return APPSTORE.one(body, ARRIVAL)


def many(body):
    return APPSTORE.many(body, ARRIVAL)


def failure(admit, body):
    with pytest.raises(BodyError) as raised:
        admit(body)
    return raised.value.status, str(raised.value)


def test_a_complete_event_is_cleaned_for_the_answer_and_sent_on_as_written():
    body = (
        '{"event_id":" e1 ", "APP_ID":"Cafe\u0301","type":"Install","ts":1000000000, "revenue":1.10}'.encode()
    )
    assert one(b"\r\n " + body + b"\n") == Admitted("e1", "Caf\u00e9", "install", body, 10**9 * SECOND)


@pytest.mark.parametrize("other", [b"0", b"NaN"])  # NaN takes the slower parser
def test_each_entry_of_a_batch_has_its_own_verdict(other):
    first = with_member(b'"other": ' + other)
    last = event(event_id="],[")
    assert many(b" [\n" + b" ,\t".join([first, b"7", event("app_id"), last]) + b"\n] ") == [
        Admitted("e1", "a", None, first, T * SECOND),
        Refused(None, "not a JSON object", 422),
        Refused("app_id", "app_id is missing", 422),
        Admitted("],[", "a", None, last, T * SECOND),
    ]


def test_an_empty_batch_has_no_verdicts():
    assert many(b"[ ]") == []


@pytest.mark.parametrize("body", [event(), with_member(b'"other": NaN')])
def test_a_byte_order_mark_is_dropped(body):
    assert one(codecs.BOM_UTF8 + body).message == body
    assert many(codecs.BOM_UTF8 + batch(body))[0].message == body


@pytest.mark.parametrize(
    ("admit", "body", "status", "words"),
    [
        (one, b"", 400, "not JSON: expecting value at line 1, column 1"),
        (one, b'{"a": 1,\n "b"}', 400, "at line 2, column 5"),
        (one, b'{"a": "b', 400, "unterminated string starting at line 1, column 7"),
        (one, event() + event(), 400, "extra data"),
        (one, b'{"a": "\xff"}', 400, "not UTF-8, at byte 8"),
        (one, event().decode().encode("utf-16"), 400, "not UTF-8"),
        (one, batch(event()), 422, "POST /v1/events:batch"),
        (one, b"null", 422, "must be a JSON object"),
        (many, b"", 400, "not JSON"),
        (many, b"[", 400, "not JSON"),
        (many, b"[1, 2", 400, "at line 1, column 6"),
        (many, b"[1,]", 400, "not JSON"),
        (many, b"[1 2]", 400, "at line 1, column 4"),
        (many, b"[1] 2", 400, "extra data"),
        (many, b"[] 2", 400, "extra data"),
        (many, b'["\xff"]', 400, "not UTF-8, at byte 3"),
        (many, event(), 422, "one event to POST /v1/events"),
        (many, b"7", 422, "must be a JSON array"),
    ],
)
def test_a_wrong_body_is_refused_whole(admit, body, status, words):
    actual, message = failure(admit, body)
    assert actual == status
    assert words in message


@pytest.mark.parametrize(("admit", "body"), [(one, event()), (many, batch(event()))])
def test_a_body_may_have_five_million_bytes(admit, body):
    assert admit(body.ljust(5_000_000)) == admit(body)
    assert failure(admit, body.ljust(5_000_001)) == (413, "the body is larger than 5,000,000 bytes")


@pytest.mark.parametrize("entry", [event(), b"NaN", event(note="," * 60)])
def test_a_batch_may_have_ten_thousand_entries(entry):
    assert len(many(batch(*[entry] * 10_000))) == 10_000
    assert failure(many, batch(*[entry] * 10_001)) == (413, "the batch has more than 10,000 events")


def test_an_event_must_fit_a_kafka_message_with_its_stamps():
    def sized(size, *without):
        return event(*without, note="x" * (size - len(event(*without, note=""))))

    fits = sized(LARGEST_EVENT)
    too_large = sized(LARGEST_EVENT + 1)
    grows = sized(LARGEST_EVENT, "ts")
    assert many(batch(fits, too_large, grows)) == [
        Admitted("e1", "a", None, fits, T * SECOND),
        TOO_LARGE,
        TOO_LARGE,
    ]
    assert one(too_large) == TOO_LARGE


@pytest.mark.parametrize("field", ["event_id", "app_id", "user_id", "country"])
@pytest.mark.parametrize("letter", ["x", "\U0001f600"])
def test_an_id_or_a_dimension_may_have_1024_characters(field, letter):
    assert isinstance(one(event(**{field: f" {letter * 1024} "})), Admitted)
    assert one(event(**{field: letter * 1025})) == (field, f"{field} is longer than 1,024 characters", 422)


@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_an_event_may_be_32_levels_deep(opening, closing):
    def nested(levels):
        return with_member(b'"list": [], "a": ' + opening * (levels - 1) + b"0" + closing * (levels - 1))

    assert isinstance(one(nested(32)), Admitted)
    assert one(nested(33)) == TOO_DEEP
    assert many(batch(nested(33), nested(32))) == [TOO_DEEP, one(nested(32))]
    assert one(nested(33)[:-1] + b', "a": 0}') == TOO_DEEP
    for admit, body in [(one, nested(100_000)), (many, batch(nested(100_000)))]:
        assert failure(admit, body) == (422, "the body is nested more than 32 levels deep")


def test_brackets_side_by_side_or_in_a_string_are_not_nesting():
    assert isinstance(one(event(wide=[{}] * 100, note='\\"' + "[" * 100)), Admitted)


@pytest.mark.parametrize("levels", [33, 100_000])
def test_an_object_held_in_a_string_has_the_same_limit(levels):
    body = event(item_id="a", order='{"a":' * levels + "0" + "}" * levels)
    assert admission_with("{price: order.price}").one(body, ARRIVAL) == TOO_DEEP


@pytest.mark.parametrize(
    ("fields", "field", "reason"),
    [
        ({"sku": " "}, "Sku", "Sku is missing"),
        ({"when": "soon"}, "When", "When is not a time"),
        ({"when": "1/2/2024"}, "When", "When needs a date_order"),
        ({"when": T + 301}, "When", "dated more than 5 minutes after its arrival"),
        ({"when": "0000-12-31"}, "When", "dated before the year 1"),
        ({"n": 1.5}, "n", "n is not a whole number of 64 bits"),
        ({"ok": "maybe"}, "ok", "ok is not true or false"),
        ({"a": {"b": "$1"}}, "a.b", "a.b is not a number of up to 19 digits before the point"),
    ],
)
def test_a_refusal_names_the_field_as_the_sender_does(fields, field, reason):
    admission = admission_with("{item_id: Sku, ts: When, price: a.b}")
    assert admission.one(json.dumps({"sku": "a"} | fields).encode(), ARRIVAL) == (field, reason, 422)


def test_a_missing_id_and_time_are_stamped_and_the_rest_is_kept_as_written():
    admitted = one(b'{"app_id": "a", "revenue": 0.10}')
    stamps = f',"event_id":"{admitted.event_id}","ts":"{STAMP}"'
    assert admitted.message.decode() == '{"app_id": "a", "revenue": 0.10' + stamps + "}"


@pytest.mark.parametrize("blank", [b"null", b'""', b'" "'])
@pytest.mark.parametrize("other", ["0.10", "NaN"])
def test_a_blank_id_and_time_are_stamped_under_the_senders_keys(blank, other):
    admitted = one(b'{"Event_ID": %s, " TS": %s, "app_id": "a", "x": %s}' % (blank, blank, other.encode()))
    sent = json.loads(admitted.message, parse_float=str, parse_constant=str)
    assert sent == {"Event_ID": admitted.event_id, " TS": STAMP, "app_id": "a", "x": other}


def test_stamps_go_under_the_names_in_columns():
    admitted = admission_with("{event_id: meta.id, ts: When}").one(b'{"item_id": "a"}', ARRIVAL)
    assert json.loads(admitted.message) == {"item_id": "a", "meta.id": admitted.event_id, "When": STAMP}


def test_a_stamp_must_suit_any_other_field_that_reads_its_column():
    admission = admission_with("{ts: time, n: time}")
    assert admission.one(b'{"item_id": "a"}', ARRIVAL).reason == "time is not a whole number of 64 bits"


def test_stamped_ids_sort_in_order_of_admission_even_if_the_clock_steps_back():
    body = batch(*[event("event_id")] * 20)
    ids = [each.event_id for arrival in (ARRIVAL, ARRIVAL - SECOND) for each in APPSTORE.many(body, arrival)]
    assert ids == sorted(set(ids))


def test_threads_stamp_different_ids():
    with ThreadPoolExecutor(4) as pool:
        batches = list(pool.map(many, [batch(*[event("event_id")] * 2000)] * 4))
    assert len({each.event_id for verdicts in batches for each in verdicts}) == 8000


def test_forked_workers_stamp_different_ids_and_need_no_spark():
    program = """
import os, sys
sys.modules["pyspark"] = None
from hitparade.config.loader import load_deployment
from hitparade.service.admission import Admission
admission = Admission(load_deployment("appstore"))
if os.fork():
    os.wait()
print(admission.one(b'{"app_id": "a"}', 1).event_id)
"""
    ids = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert len(set(ids)) == 2
