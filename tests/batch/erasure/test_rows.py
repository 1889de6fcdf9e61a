"""Which rows an erasure reaches, and what it makes of them."""

import base64
import json

import pytest

from hitparade.config.loader import load_deployment
from hitparade.core.errors import InputError
from hitparade.lake.erased import reached_standings, standings_after, storable
from hitparade.lake.erased_rejects import has_erased_key, names_erased, without_erased_rejects
from hitparade.lake.moderation import ERASE, ERASED, read_moderation, record_decision, record_erasure
from hitparade.lake.people import id_hash, person_hashes, stand_in, without_ids
from support.site import SHOP

PEOPLE = """
fields: {seller: integer, host: label, guest: string}
people: [seller, host, guest]
unique: [guest, item_id]
windows: {all: {all_time: true}}
charts: {stays: {sum: 1, by: [guest, user_id]}}
"""


def erased(site, *ids, field="user_id"):
    lake = site.lake
    for action in (ERASE, ERASED):
        record_erasure(lake, action, person_hashes(field, ids, site.deployment), "admin")
    return lake


def test_the_presets_name_the_fields_that_hold_a_person(offline):
    people = {name: load_deployment(name).people for name in ("feed", "arcade", "bestsellers")}
    assert people == {"feed": ("author",), "arcade": ("item_id",), "bestsellers": ("device_id", "ip")}
    assert person_hashes("user_id", ["ann"], load_deployment("arcade")).keys() == {"user_id", "item_id"}
    offline.define(SHOP + "people: [amount]")
    with pytest.raises(InputError, match="a person's id is in a string"):
        _ = offline.deployment


def test_free_text_loses_an_id_only_where_it_is_whole_words():
    hashes = {id_hash("ann"), id_hash("b.c@d.org")}
    expected = f"{stand_in('ann')}'s planned alt, ({stand_in('b.c@d.org')})"
    assert without_ids("ann's planned alt, (b.c@d.org)", hashes) == expected


def test_a_decision_names_an_erased_person_by_hash_until_one_lifts_the_erasure(offline):
    offline.define(PEOPLE)
    lake = erased(offline, "Ann")
    record_decision(lake, "void", "user_id", ["Ann", "bob"], "admin", "Ann and bob")
    record_decision(lake, "void", "event_id", ["Ann:flat", "flat:Anna"], "admin", "fake")
    moderation = read_moderation(lake)
    assert (moderation.barred("user_id"), moderation.kept_out.keys()) == ({"bob"}, {"user_id", "label"})
    assert moderation.barred("event_id") == {f"{stand_in('Ann')}:flat", "flat:Anna"}
    record_decision(lake, "unvoid", "user_id", ["Ann"], "admin", "appeal")
    assert ("Ann" in repr(lake.rows("moderation")).replace("Anna", ""), read_moderation(lake).kept_out) == (
        False,
        {},
    )
    record_decision(lake, "void", "user_id", ["Ann"], "admin", "again")
    assert read_moderation(lake).barred("user_id") == {"Ann", "bob"}


def test_an_erasure_of_the_first_release_still_holds_and_its_ban_with_it(offline):
    lake = offline.lake
    rows = [
        ("void", "user_id", "erased"),
        *((step, "sha256(user_id)", "erasure") for step in (ERASE, ERASED)),
    ]
    for number, (action, field, why) in enumerate(rows, start=1):
        row = {"decision": number, "decided_at": 0, "action": action, "field": field, "id": id_hash("ann")}
        lake.add_rows("moderation", [row | {"who": "admin", "why": why}])
    assert list(read_moderation(lake).kept_out["user_id"]) == [id_hash("ann")]


def test_each_type_of_field_gets_a_stand_in_and_so_do_sealed_standings(offline, spark):
    offline.define(PEOPLE)
    lake = erased(offline, "Ann", "42", "a:b", "all")
    colon = stand_in("a:b")
    rows = [("a%3Ab:x", "bob", 42, "ann", "a:b"), ("e", "ann", 421, "anna", "ann"), ("f", "Ann", 1, "", "")]
    events = spark.createDataFrame(
        rows, "event_id string, user_id string, seller long, host string, guest string"
    )
    assert sorted(map(tuple, storable(events, lake).collect())) == [
        rows[1],
        (f"{colon}:x", "bob", -int(id_hash("42")[:15], 16), stand_in("ann"), colon),
    ]

    rows = [
        ("x", "all", "all", "e"),
        ("y", "Ann", "bob", None),
        ("z", "bob", "Ann", "g"),
        ("w", "b", "b", "a%3Ab:w"),
    ]
    sealed = spark.createDataFrame(rows, "item_id string, guest string, user_id string, event_id string")
    people = read_moderation(lake).erased
    assert list(map(tuple, standings_after(sealed, people, lake).collect())) == [
        rows[0],
        ("y", stand_in("Ann"), "bob", None),
        ("w", "b", "b", f"{colon}:w"),
    ]
    assert [row["item_id"] for row in reached_standings(sealed, people, lake).collect()] == ["y", "z", "w"]


def test_only_a_reject_that_names_the_person_is_dropped(offline, spark):
    offline.define(SHOP + "people: [shop]\ncolumns: {user_id: user.id, item_id: product.id}")
    lake = erased(offline, "42", "ann", "n" * 70)
    texts = {
        '{"user": {"at": {"id": 1}, "ID": 42}, "cut': True,
        '{"user.id": " 42"}': True,
        json.dumps({"user": json.dumps({"id": "42"})}): True,
        '{"shop": "ANN"}': True,
        "{'user': 'ann'}": True,
        '{"user": {"id": 7}, "product": {"id": 42}}': False,
        '{"user": {"id": 421}}': False,
        "a,42,too,many": False,
        "a,ann,too,many": True,
    }
    avro = {b"\x02a\x06ann\xff": True, b"\x8c\x01" + b"n" * 70: True, b"\x08anna\xff": False, b"": False}
    rows = [("broken", text, None, is_theirs) for text, is_theirs in texts.items()]
    rows += [("no Avro (raw is in base64)", base64.b64encode(m).decode(), None, x) for m, x in avro.items()]
    rows.append(("an empty message", "", b"ann", False))
    rejects = spark.createDataFrame(rows, "reason string, raw string, key binary, is_theirs boolean")
    found = rejects.select("raw", names_erased(rejects, read_moderation(lake), offline.deployment)).collect()
    assert list(map(tuple, found)) == [(raw, is_theirs) for _, raw, _, is_theirs in rows]
    mailable = without_erased_rejects(rejects, lake).where(
        ~has_erased_key(rejects.key, read_moderation(lake))
    )
    letters = [row["raw"] for row in mailable.collect()]
    assert letters == [raw for _, raw, key, is_theirs in rows if not (is_theirs or key)]
