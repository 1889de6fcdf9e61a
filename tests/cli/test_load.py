"""A row without an id counts once, whichever versions of its file come by `load` and `send`."""

from support.site import NOON
from support.topics import append


def export(site, name, count):
    """Each row has its own power of ten, but the first comes twice."""
    rows = [f"mug,{10**n},{NOON - 999 + n}\n" for n in (0, *range(count))]
    (site.folder / name).parent.mkdir(exist_ok=True)
    return site.file("item_id,amount,ts\nmug,lots,1\n" + "".join(rows), name)


def test_old_rows_count_once_and_old_files_append_nothing(site, spark, monkeypatch):
    with monkeypatch.context() as patch:  # as in a lake that has no fingerprints
        patch.setattr("hitparade.ingest.loading.note_rows", lambda *_: None)
        site.run("load", file := export(site, "in/day.csv", 1))
    file.write_text(export(site, "in/day.csv", 2).read_text().replace("mug,lots,1\n", ""))
    site.run("send", file)
    append(site, spark)
    site.run("send", export(site, "in/day.csv", 3))
    export(site, "in/day.csv", 4)
    (site.folder / "in" / "b").mkdir()
    site.file(f"item_id,amount,ts\nmug,10,{NOON - 998}\npot,7,{NOON - 998}\n", "in/b/day.csv")
    site.run("load", file.parent)
    site.stream(NOON)
    assert site.scores() == {"mug": 1112 + 10, "pot": 7}

    version = site.lake.open("events").version()
    renamed = export(site, "renamed.csv", 5)
    assert "Passed over 2 files" in site.run("load", file.parent).err
    assert "nothing was sent" in site.run("send", file).err
    for words in (["load"], ["send"], ["rank", file]):
        status, _, message = site.attempt(*words, renamed)
        assert (status, "--overlap skip" in message) == (2, True)
    assert site.lake.open("events").version() == version
    assert "11112" in site.run("rank", file, renamed, "--overlap", "skip", "--format", "csv").out
