"""Packs a deployment's lake and its keys in Redis into an archive, and puts them back."""

import json
import zipfile
from pathlib import Path

from support.site import Site

HOMES = Path(__file__).parents[1] / "e2e" / "stored_homes" / "homes"


def store_home(site, name, **facts):
    facts |= {"name": site.name, "definition": site.config.read_text().partition("\n")[2]}
    # The lake's own location is that of this test's folder.
    keys = set(site.redis.scan_iter(f"{site.name}:*")) - {f"{site.name}:lake"}
    facts["redis"] = {key: _dumped(site.redis, key) for key in keys}
    home = site.home
    files = [*home.tables(site.name).rglob("*"), home.checkpoint(site.name) / "format"]
    with zipfile.ZipFile(HOMES / f"{name}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("facts.json", json.dumps(facts, default=str))
        for file in (f for f in files if f.is_file() and f.suffix not in (".crc", ".lock")):
            content = file.read_bytes()
            if file.suffix == ".json":  # A table's first commit names its folder.
                content = content.replace(home.folder.as_uri().encode(), b"file:///home")
            archive.writestr(str(file.relative_to(home.folder)), content)


def restore_home(site, archive):
    """Returns the stored deployment, on the servers of `site`, and the facts that were stored with it."""
    with zipfile.ZipFile(archive) as stored:
        stored.extractall(site.home.folder)
        facts = json.loads(stored.read("facts.json"))
    for key, (kind, value) in facts["redis"].items():
        if kind == "hash":
            site.redis.hset(key, mapping=value)
        else:
            site.redis.execute_command({"set": "SADD", "zset": "ZADD", "string": "SET"}[kind], key, *value)
    return Site(facts.get("name", "stored"), site.folder, site.home, facts["definition"]), facts


def _dumped(redis, key):
    if (kind := redis.type(key)) == "zset":
        return kind, [
            part for member, score in redis.zrange(key, 0, -1, withscores=True) for part in (score, member)
        ]
    if kind == "hash":
        return kind, redis.hgetall(key)
    return kind, list(redis.smembers(key)) if kind == "set" else [redis.get(key)]
