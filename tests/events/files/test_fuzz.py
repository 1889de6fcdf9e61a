"""Damaged input is read or refused with a message, and whatever a standard writer writes is read back."""

import csv
import io
import json
import os
import random
from contextlib import suppress

import openpyxl
import pytest

from hitparade.config.loader import CONF, load_deployment, parse_deployment, presets
from hitparade.core.clock import parse_duration, parse_instant
from hitparade.core.errors import InputError
from hitparade.events.drafting.draft import draft
from hitparade.events.files.records import split_records
from hitparade.events.files.staging import stage
from support.site import SHOP, sale

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
DEPLOYMENT = parse_deployment(f"name: fuzz{SHOP}")
EVENTS = [sale(n, f"é{n}", 1.5, shop={"a": [n]}) for n in range(4)]
PIECES = [
    *(bytes([byte]) for byte in b"\"',;|\t\r\n\\{}[]:-.&*!#%0\x00\xff"),
    *(
        b"\xef\xbb\xbf",
        b"\xff\xfe",
        b"\\ud800",
        b"1e999",
        b"9" * 5000,
        b"[" * 2000,
        b"<<: ",
        b"Total",
        "٣".encode(),
    ),
]


def workbook():
    book = openpyxl.Workbook()
    file = io.BytesIO()
    book.active.append(["item_id", "ts", "amount"])
    book.active.append(["a", 1, 1.5])
    book.save(file)
    return file.getvalue()


SAMPLES = {
    "csv": b'item_id;ts;amount\n"a;b";13/6/2025 9:00;1.234,5\nb;10 Jun 2025;2\nc;1-6-2025;3\nTotal;;5\n',
    "json lines": "\n".join(map(json.dumps, EVENTS)).encode(),
    "json array": json.dumps(EVENTS, indent=1).encode(),
    "xlsx": workbook(),
}


def damaged(content, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice([rng.choice(PIECES), rng.choice(PIECES), b"", content[at // 2 : at]])
        content = content[:at] + piece + content[at + rng.choice([0, 0, 1, 5]) :]
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_damaged_file_is_read_or_refused(tmp_path, kind):
    path = tmp_path / "events"
    read = 0
    for seed in range(ROUNDS):
        path.write_bytes(damaged(SAMPLES[kind], random.Random(seed)) if seed else SAMPLES[kind])
        with suppress(InputError), stage([path], DEPLOYMENT) as staged:
            numbers = [number for batch in staged.batches() for number in batch["log_offset"].to_pylist()]
            assert numbers == sorted(set(numbers))
            read += 1
        try:
            drafted = draft(str(path))
        except InputError:
            continue
        parse_deployment(drafted)
    assert read


@pytest.mark.parametrize("preset", presets())
def test_a_damaged_deployment_is_read_or_refused_with_its_name(tmp_path, preset):
    path = tmp_path / "my.yaml"
    refusals = []
    for seed in range(ROUNDS):
        path.write_bytes(damaged((CONF / f"{preset}.yaml").read_bytes(), random.Random(seed)))
        try:
            load_deployment(str(path))
        except InputError as error:
            refusals.append(str(error))
    assert {text[: len(str(path))] for text in refusals} == {str(path)}


def test_damaged_times_and_durations_are_read_or_refused():
    for seed in range(ROUNDS * 10):
        time, duration = (
            damaged(t, random.Random(seed)).decode("latin-1") for t in (b"2025-06-10T12:00Z", b"15m")
        )
        with suppress(ValueError):
            assert isinstance(parse_instant(time, DEPLOYMENT.zone), int)
        with suppress(ValueError):
            assert parse_duration(duration) > 0


@pytest.mark.parametrize("separator", ",;\t|")
def test_records_lose_no_text_and_give_back_what_the_csv_module_wrote(separator):
    for seed in range(ROUNDS * 5):
        rng = random.Random(seed)
        text = io.StringIO(newline="")
        rows = [["".join(rng.choices('ab,;|\t"\n', k=rng.randrange(5))) for _ in range(3)] for _ in range(3)]
        csv.writer(text, delimiter=separator).writerows(rows)
        lines = io.StringIO(text.getvalue(), newline="")
        assert [cells for *_, cells in split_records(lines, separator)] == rows
        broken = damaged(text.getvalue().encode(), rng).decode("latin-1")
        assert (
            "".join(raw for *_, raw, _ in split_records(io.StringIO(broken, newline=""), separator, 3))
            == broken
        )
