"""Arrow splits the blocks of lines that are plain. It must give what reading row by row gives."""

import random

import pytest

from hitparade.events.files import delimited
from hitparade.events.files.plain_lines import split_plain_lines
from hitparade.events.files.rows import Findings
from hitparade.events.files.source import SourceFile
from support.reading import deployment_with

DEPLOYMENT = deployment_with("fields: {shop: label, absent: label}")
CELLS = ["a", "7", "", " b ", "é", '"q"', '"x{}y"', '"say ""hi"""', '""', "\ufeffa"] * 4
ODD_CELLS = ['"open', ' "spaced"', '"Al" Y', 'in"side', '"two\nlines"', '"a\r\n\nb"', "a{}b", "ITEM_ID "]
ODD_LINES = ["", "{0}{0}", "short", "shop{0}ts{0}item_id", "\ufeffitem_id{0}ts{0}shop"]


def rows_of(path):
    batches = delimited.read_delimited(SourceFile.inspect(path), DEPLOYMENT, Findings())
    return [row for batch in batches for row in batch.to_pylist()]


def random_table(rng, separator):
    def line():
        if rng.random() < 0.05:
            return rng.choice(ODD_LINES).format(separator)
        cells = (rng.choice(ODD_CELLS if rng.random() < 0.04 else CELLS) for _ in range(3))
        return separator.join(cell.format(separator) for cell in cells)

    lines = [separator.join(["item_id", "ts", "shop"]), *(line() for _ in range(30))]
    return rng.choice(["\n", "\r\n", "\r"]).join(lines) + rng.choice(["", "\n"])


@pytest.mark.parametrize("separator", delimited.SEPARATORS)
def test_blocks_of_any_size_give_the_rows_that_single_lines_give(separator, tmp_path, monkeypatch):
    path = tmp_path / "table.csv"
    for seed in range(40):
        rng = random.Random(seed)
        path.write_bytes(random_table(rng, separator).encode())
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "split_plain_lines", lambda *_: None)
            expected = rows_of(path)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_BLOCK_CHARACTERS", rng.choice([1, 20, 60]))
            assert rows_of(path) == expected, seed


def test_quoted_cells_are_plain_too():
    raw, columns = split_plain_lines(['a,"b,""c"""\r\n', "d, e"], ",", 2)
    assert raw.to_pylist() == ['a,"b,""c"""', "d, e"]
    assert [column.to_pylist() for column in columns] == [["a", "d"], ['b,"c"', " e"]]
