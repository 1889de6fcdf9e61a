import json
from decimal import Decimal

import pyarrow as pa

from hitparade.ranking.board_texts import BoardTexts, as_entries, cut_to

ITEMS = ["plain", 'a"b', "ends in \\", '\\"', '"],[2,"', "\\u0022", "tab\tnew\nline", "東京", " 1 "]


def test_any_item_is_read_back_from_the_text_of_its_board():
    boards = [ITEMS, ITEMS[:1], ITEMS[::-1]]
    entries = [[[n, item, f"-{n}.5"] for n, item in enumerate(items, 1)] for items in boards]
    tops = [json.dumps(own, ensure_ascii=False, separators=(",", ":")) for own in entries]
    rows = pa.table({"board": [0, 1, 2], "_top": tops})
    for depth in (None, 2):
        assert [tuple(row.values()) for row in as_entries(cut_to(depth or 99, rows)).to_pylist()] == [
            (board, rank, item, Decimal(score))
            for board, own in enumerate(entries)
            for rank, item, score in own[:depth]
        ]
        orders = BoardTexts.of(rows["_top"], depth).orders()
        assert list(map(json.loads, orders.to_pylist())) == [items[:depth] for items in boards]
