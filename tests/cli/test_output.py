import csv
import io
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from hitparade.cli.output import write_boards
from hitparade.serving.board import Board, Entry
from hitparade.serving.finals.tenure import UNKNOWN

ROOT = Path(__file__).parents[2]
BOARD = Board(
    "sales", "all", {"shop": "us"}, [Entry(1, "寿司", "9007199254740993.5"), Entry(2, "\x1b[2J,\r", "7")]
)


def written(boards, form, k=None, **options):
    write_boards(boards, ["region", "shop"], form, k, out := io.StringIO(newline=""), **options)
    return out.getvalue()


def test_members_that_are_unknown_are_null_in_json_and_no_columns_of_a_table():
    board = replace(BOARD, tenures={entry.item_id: UNKNOWN for entry in BOARD.entries})
    assert written([board], "table") == written([BOARD], "table")
    assert json.loads(written([board], "json"))[0]["top"][0]["last_period_rank"] is None


def test_a_table_lines_up_wide_characters_and_spells_out_control_characters():
    assert written([BOARD], "table").splitlines() == [
        "sales  all  shop=us",
        "  rank  item_id                       score",
        "     1  寿司        9,007,199,254,740,993.5",
        "     2  \\x1b[2J,\\r                      7.0",
    ]


def test_csv_and_json_keep_ids_and_digits_unchanged():
    assert written([BOARD], "csv") == (
        "chart,window,region,shop,rank,item_id,score\n"
        "sales,all,,us,1,寿司,9007199254740993.5\n"
        'sales,all,,us,2,"\x1b[2J,\r",7\n'
    )
    top = [{"rank": 1, "item_id": "寿司", "score": Decimal("9007199254740993.5")}]
    assert json.loads(written([BOARD], "json", k=1), parse_float=Decimal) == [
        {"chart": "sales", "window": "all", "shop": "us", "top": top}
    ]
    assert json.loads(written([], "json")) == []


def test_of_very_many_boards_a_table_shows_the_broadest():
    boards = [Board("sales", "all", {"shop": shop}, BOARD.entries) for shop in ["all", *map(str, range(50))]]
    text = written(boards, "table", every=False)
    assert (re.findall("shop=.*", text), "50 more boards" in text) == (["shop=all"], True)


def test_the_readme_example_prints_what_it_shows_and_no_jvm_noise():
    command, shown = re.search(
        r"^\$ hitparade (rank .*)\n([^`]*)```", (ROOT / "README.md").read_text(), re.M
    ).groups()
    result = subprocess.run(
        [sys.executable, "-m", "hitparade", *shlex.split(command)],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.startswith(shown)
    notes = [line for line in result.stderr.splitlines() if not line.endswith("...")]
    assert notes == ["9 events, 1 duplicate, 3 boards as of 2025-06-10T17:45:00Z"]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", '=HYPERLINK("a","b")'])
def test_csv_guards_text_that_a_spreadsheet_would_run(text):
    boards = [Board("sales", "all", {"shop": text}, [Entry(1, text, "-2.5"), Entry(2, "a=b", "-3")])]

    def rows(**options):
        return [row[3:] for row in csv.reader(io.StringIO(written(boards, "csv", **options), newline=""))][1:]

    assert rows() == [[f"'{text}", "1", f"'{text}", "-2.5"], [f"'{text}", "2", "a=b", "-3"]]
    assert rows(verbatim=True) == [[text, "1", text, "-2.5"], [text, "2", "a=b", "-3"]]
    (board,) = json.loads(written(boards, "json"))
    assert (board["shop"], board["top"][0]["item_id"]) == (text, text)
