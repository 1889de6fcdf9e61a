import zipfile
from datetime import datetime

import openpyxl
import pytest
from openpyxl.xml.constants import SHARED_STRINGS

from hitparade.config.loader import parse_deployment
from hitparade.core.errors import InputError
from hitparade.events.files import workbook
from hitparade.events.files.staging import stage
from support.site import NOON, SHOP, sale

HEADER = ["item_id", "ts", "amount"]
NEW_YEAR = datetime.fromisoformat("2025-01-01 11:59")


@pytest.fixture
def save(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def read(path, settings="", columns=("item_id", "amount")):
    with stage([path], parse_deployment(f"name: book{SHOP}{settings}")) as staged:
        return [
            tuple(row[name] for name in columns) for batch in staged.batches() for row in batch.to_pylist()
        ]


def test_a_report_gives_the_boards_of_its_rows(save, offline, spark):
    rows = [
        [17850, NEW_YEAR, 0.1 + 0.2],
        [],
        ["é", "1 Jan 2025 11:59", "1.234,5"],
        [17850.0, NOON - 60, 1.125],
    ]
    header = [*HEADER, "shop"]  # a chart uses it, so its absence would be a warning
    path = save(notes=[["Made by the shop"]], sales=[["Sales"], [], header, *rows, ["Total", None, 1235.925]])
    clean = [sale(1, "17850", "0.3"), sale(2, "é", "1234.5"), sale(3, "17850", "1.125")]
    found, expected = (offline.run("rank", file, "--format", "csv") for file in (path, offline.file(clean)))
    assert (found.out, "warning" in found.err) == (expected.out, False)
    assert "sales,all,all,2,17850,1.425" in found.out


def test_several_sheets_of_events_need_a_choice(save):
    path = save(May=[HEADER, ["a", 1, 1]], June=[HEADER[::-1], [2, 1, "b"]])
    with pytest.raises(InputError, match=r"several sheets hold events.*sheets: \['May', 'June'\]"):
        read(path)
    assert read(path, "sheets: June") == [("b", "2")]
    assert len(set(read(path, "sheets: [May, June]", ["_fallback_id"]))) == 2
    with pytest.raises(InputError, match="unknown sheet 'Juny'; did you mean 'June'"):
        read(path, "sheets: Juny")


def test_a_second_header_applies_and_rounded_ids_are_refused(save):
    assert read(save(sales=[HEADER, ["a", 1, 2], HEADER[::-1], [3, 1, "b"]])) == [("a", "2"), ("b", "3")]
    with pytest.raises(InputError, match="has rounded the ids in item_id"):
        read(save(sales=[HEADER, [1.234567890123456789e18, 1, 1]]))


def test_a_formula_without_a_value_is_never_an_empty_cell(save):
    with pytest.raises(InputError, match="the formula in sales!C2 has never been calculated"):
        read(save(sales=[HEADER, ["a", 1, "=1+1"]]))
    path = save(sales=[HEADER, ["#N/A", 1, 1]])
    assert read(path, columns=["_problem"]) == [("item_id holds a formula's error",)]


def test_other_archives_and_large_ones_are_refused(save, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("sales.csv", "item_id,ts\n")
    with pytest.raises(InputError, match="unpack it"):
        read(tmp_path / "other.zip")
    with pytest.raises(InputError, match=r"no column is named 'ts'. It has: item_id, day"):
        read(save(sales=[["item_id", "day"]]))
    monkeypatch.setattr(workbook, "LARGEST_WORKBOOK", 1000)
    with pytest.raises(InputError, match="may unpack to"):
        read(save(sales=[HEADER]))


SHEET = "xl/worksheets/sheet1.xml"
TEXTS = "xl/sharedStrings.xml"
STYLES = "xl/styles.xml"
END = "</sheetData>"


def edit(path, *changes):
    """Each change is a part, a text in it, and what to put before that text."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts[TEXTS] = '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"></sst>'
    declared = f'<Override PartName="/{TEXTS}" ContentType="{SHARED_STRINGS}"/>'
    for part, place, text in [("[Content_Types].xml", "</Types>", declared), *changes]:
        parts[part] = parts.get(part, "").replace(place, text + place, 1)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize(
    ("part", "place", "form", "piece", "times", "message"),
    [
        (TEXTS, "</sst>", "<si><t>%s</t></si>", "x", 11_000_000, "a cell's text takes over 10 MB"),
        (SHEET, END, '<row><c t="inlineStr"><is><t>%s</t></is></c></row>', "x", 11_000_000, "a row takes"),
        (SHEET, END, '<row><c note="%s"/></row>', "x", 11_000_000, "a row takes over 10 MB"),
        (SHEET, END, "%s", "<row/>", 1 << 20, "over 1,048,576 rows"),
        (SHEET, "</worksheet>", "<!--%s-->", "x", 21_000_000, "a tag or a comment takes over 10 MB"),
        (SHEET, "</worksheet>", "%s", "x", 51_000_000, "what is not a cell takes over 50 MB"),
        (STYLES, "</styleSheet>", "%s", "<a/>", 1_100_000, "over 1,000,000 elements"),
        ("xl/theme/theme1.xml", "", "%s", "\0", 51_000_000, "over 50 MB"),
        (TEXTS, "<sst", "%s", '<!DOCTYPE sst [<!ENTITY a "b">]>', 1, "a document type"),
    ],
    ids=["shared", "inline", "attribute", "rows", "comment", "rest", "styles", "theme", "entities"],
)
def test_a_part_that_would_fill_the_memory_is_refused(save, part, place, form, piece, times, message):
    path = edit(save(sales=[HEADER, ["a", 1, 1]]), (part, place, form % (piece * times)))
    with pytest.raises(InputError, match=f"book.xlsx: in {part}, .*{message}"):
        read(path)


def test_a_shared_text_counts_for_each_cell_that_shows_it(save, monkeypatch):
    def book(cells, rows):
        row = "<row>" + '<c t="s"><v>0</v></c>' * cells + "</row>"
        text = f"<si><t>{'x' * 30_000}</t></si>"
        return edit(save(sales=[HEADER]), (TEXTS, "</sst>", text), (SHEET, END, row * rows))

    with pytest.raises(InputError, match="row 2 of sales holds over 10,000,000 characters"):
        read(book(400, 1))
    monkeypatch.setattr(workbook, "LARGEST_WORKBOOK", 1_000_000)
    with pytest.raises(InputError, match="the cells of sales hold over 1,000,000 characters"):
        read(book(1, 40))


def test_many_ordinary_rows_and_a_large_part_that_is_never_read_are_taken(save):
    row = f'<row><c t="inlineStr"><is><t>a</t></is></c><c><v>1</v></c><c><v>2</v></c>{" " * 30_000}</row>'
    cache = ("xl/pivotCache/pivotCacheRecords1.xml", "", "<r/>" * 15_000_000)
    assert read(edit(save(sales=[HEADER]), (SHEET, END, row * 2000), cache)) == [("a", "2")] * 2000
