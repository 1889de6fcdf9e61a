"""Where an id can still be found."""

import json
from pathlib import Path
from urllib.parse import quote

import pyarrow.parquet as pq

from hitparade.serving.board_version import BoardVersion


def traces(site, person, *others):
    """The tables and the Redis keys that hold the id in any of its spellings, or one of the other texts."""
    escaped = json.dumps(person)[1:-1]
    signs = {person, escaped, escaped.replace("\\", "\\\\"), quote(person, safe=""), *others}
    places = [*_files(site), *_keys(site)]
    return {name for name, text in places if any(sign in text for sign in signs)}


def _files(site):
    folder = Path(site.lake.folder)
    for file in filter(Path.is_file, folder.rglob("*")):
        is_parquet = file.suffix == ".parquet"
        text = repr(pq.read_table(file).to_pylist()) if is_parquet else file.read_text(errors="replace")
        yield file.relative_to(folder).parts[0], text


def _keys(site):
    redis = site.redis
    readers = {
        "hash": redis.hgetall,
        "set": redis.smembers,
        "zset": lambda key: redis.zrange(key, 0, -1),
        "string": lambda key: BoardVersion.unpack(redis.get(key)) if ":pinned:" in key else redis.get(key),
    }
    for key in redis.scan_iter(f"{site.name}:*"):
        yield f"redis {key.split(':')[1]}", f"{key} {readers[redis.type(key)](key)!r}"
