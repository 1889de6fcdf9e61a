"""Which rows of a file without ids are new, with no Spark."""

import pytest

from hitparade.core.clock import SECOND
from hitparade.core.errors import InputError
from hitparade.events.files.staging import stage
from hitparade.ingest.sifting import sift
from hitparade.lake.file_rows import forget_rows, forget_sealed_rows, note_rows
from hitparade.lake.loads import Load, read_loads, record_loads
from hitparade.lake.moderation import ERASE, record_erasure
from hitparade.lake.people import id_hashes
from hitparade.lake.seals import Seal, record_seal
from hitparade.schemas.marks import Mark
from support.site import NOON, SHOP


def sales(*minutes, item="mug", amount=1):
    """A row is known by its minute."""
    return "".join(f"{item},{amount},2025-01-01 12:{minute:02}:07\n" for minute in minutes)


def store(site, name, rows, choice=None, header="item_id,amount,ts\n", *, sends=False):
    """As `load` or `send` does, but for the events. Returns the ids that it would store, by line."""
    path = site.folder / name
    lake = site.lake
    path.parent.mkdir(exist_ok=True)
    path.write_text(header + rows)
    with stage([path], site.deployment) as staged:
        sifted = sift(staged, site.deployment, lake, choice)
        ids = {row["log_offset"]: row["_fallback_id"] for x in staged.batches() for row in x.to_pylist()}
    note_rows(lake, sifted.rows)
    if ids and not sends:
        ((source, digest),) = staged.digests.items()
        span = (NOON * SECOND, (NOON + 3600) * SECOND)
        earlier = (sifted.extends, sifted.repeats)
        position = len(read_loads(lake)) + 1
        record_loads(
            lake, [Load(position, source, digest, *span, *(each.get(digest, ()) for each in earlier))]
        )
    return ids


RESAVED = "".join(f'1/1/2025 12:{minute:02};"mug";1,00\r\n' for minute in (3, 1, 2))


@pytest.mark.parametrize(
    ("old", "name", "new", "lines"),
    [
        pytest.param(sales(1, 2), "day.csv", sales(1, 2, 3), [4], id="grown"),
        pytest.param(sales(2, 1), "day.csv", sales(3, 2, 1), [2], id="newest first"),
        pytest.param(sales(1, 1), "day.csv", sales(1, 1, 1, 1), [4, 5], id="grown by equal rows"),
        pytest.param(sales(1, 2, 3), "day.csv", sales(2, 3, 4), [4], id="rolled on"),
        pytest.param(
            sales(1) + "mug,1,?\n", "day.csv", sales(1) + "mug,1,?\n" + sales(2), [4], id="a reject"
        ),
        pytest.param(sales(1) + "mug,", "day.csv", sales(1, 2), [3], id="a cut line is completed"),
        pytest.param(sales(1, 2), "day.csv", sales(3, 4), [2, 3], id="the next day's export"),
        pytest.param(sales(1, 2, 3), "copy.csv", sales(3, 2, 1), [], id="sorted"),
        pytest.param(sales(1, 2, 3), "b/day.csv", sales(1, 3) + sales(2, item="pot"), [2, 3, 4], id="shops"),
        pytest.param(sales(1, 2), "b/day.csv", sales(2, 3), [2, 3], id="shops with one equal row"),
        pytest.param(sales(1, 2, 3), "b/day.csv", sales(1, 2, 3, amount=2), [2, 3, 4], id="other amounts"),
    ],
)
def test_only_new_rows_are_stored(offline, old, name, new, lines):
    store(offline, "day.csv", old)
    assert list(store(offline, name, new)) == lines


@pytest.mark.parametrize("name", ["day.csv", "copy.csv"])
def test_a_file_that_a_spreadsheet_has_saved_again_is_recognised(offline, name):
    offline.define(SHOP + "timezone: Europe/Berlin\ndate_order: day-first")
    store(offline, "day.csv", sales(1, 2, 3))
    assert store(offline, name, RESAVED, header="ts;item_id;amount\r\n") == {}


@pytest.mark.parametrize(
    ("name", "new", "advice", "skipped"),
    [
        pytest.param("day.csv", sales(1, 3, 4) + sales(2, amount=5), "--replace", [5], id="edited"),
        pytest.param("day.csv", sales(1, 4, item="007"), "--replace", [2, 3], id="every row edited"),
        pytest.param("v2.csv", sales(1, 2, 3, 4, 5), "unload --number 1", [6], id="grown and renamed"),
        pytest.param("v2.csv", sales(2, 3, 4, 5, 6), "unload --number 1", [5, 6], id="rolled and renamed"),
    ],
)
def test_rows_that_may_be_old_are_refused_until_someone_decides(offline, name, new, advice, skipped):
    store(offline, "day.csv", sales(1, 2, 3, 4))
    with pytest.raises(InputError, match=f"--overlap skip.*{advice}"):
        store(offline, name, new)
    assert len(offline.rows("file_rows")) == 4
    with stage([offline.folder / name], offline.deployment) as staged:
        sift(staged, offline.deployment, offline.lake, "keep")
        assert staged.rows == new.count("\n")
    assert list(store(offline, name, new, "skip")) == skipped


def test_a_file_goes_on_growing_after_it_has_moved_and_a_field_was_added(offline):
    store(offline, "day.csv", sales(1, 2))
    store(offline, "moved.csv", sales(1, 2, 3), "skip")
    offline.define(SHOP.replace("shop: label", "shop: label, till: label"))
    rows = sales(1, 2, 3, 4).replace("\n", ",t1\n")
    assert list(store(offline, "moved.csv", rows, header="item_id,amount,ts,till\n")) == [5]


def test_a_row_that_was_sent_and_is_not_in_the_log_goes_again_under_its_first_id(offline):
    first = store(offline, "day.csv", sales(1, 2), sends=True)
    second = store(offline, "day.csv", sales(0, 1, 2), sends=True)
    assert ([second[3], second[4]], len({*second.values()})) == ([first[2], first[3]], 3)
    assert store(offline, "day.csv", sales(0, 1, 2)) == second
    forget_rows(offline.lake, [first[2], "another"])
    assert len(offline.rows("file_rows")) == 2


@pytest.mark.parametrize("has_ids", [False, True])
def test_rows_of_a_sealed_time_are_refused_until_someone_decides(offline, has_ids):
    def grown(*minutes, choice=None):
        rows = "".join(f"{minute if has_ids else ''},{sales(minute)}" for minute in minutes)
        return list(store(offline, "day.csv", rows, choice, "event_id,item_id,amount,ts\n"))

    grown(1, 2)
    record_seal(offline.lake, Seal(Mark((NOON + 180) * SECOND, 1, 0), 0, {}))
    forget_sealed_rows(offline.lake)
    assert offline.rows("file_rows") == []
    with pytest.raises(InputError, match=r"day.csv:2: retention has sealed"):
        grown(1, 2, 3)
    assert (grown(1, 2, 3, choice="skip"), grown(0, choice="keep")) == ([4], [2])


def test_a_file_cannot_be_unloaded_while_a_later_one_counts_on_some_of_its_rows(offline):
    store(offline, "monday.csv", sales(1, 2, 3, 4))
    store(offline, "tuesday.csv", sales(2, 3, 4, 5), "skip")
    status, _, error = offline.attempt("unload", "--number", 1)
    assert (status, "tuesday.csv holds those rows too" in error) == (2, True), error


def test_an_erased_person_s_rows_leave_no_fingerprint(offline):
    record_erasure(offline.lake, ERASE, {"item_id": id_hashes(["zoe"])}, "me")
    store(offline, "day.csv", sales(1, item="zoe") + sales(2))
    assert [row["line"] for row in offline.rows("file_rows")] == [3]
