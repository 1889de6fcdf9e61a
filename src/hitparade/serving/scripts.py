"""Holds the Lua scripts. Each has one key.

A script is sent whole with every call. That costs a few hundred bytes, and leaves nothing on the server that
a restart or a failover could lose. Managed services often have scripts but no functions.
"""

from contextlib import suppress
from typing import Any

from redis import ResponseError

PUBLISH = """
local stored = redis.call('HGET', KEYS[1], 'version')
if stored and stored > ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], unpack(ARGV, 2))
return stored and 1 or 2"""
"""Takes `VERSION FIELD VALUE ...`, and replaces the hash unless it holds a later version.

It returns 0 if so, 1 if it replaced one, and 2 if there was none.
"""

AMEND = """
if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
return 1"""
"""Takes `FIELD VALUE`, and sets the field if the hash exists, so that a lost one stays lost."""

KEEP = """
local kept = {}
for _, field in ipairs(ARGV) do kept[field] = true end
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
  if not kept[field] then redis.call('HDEL', KEYS[1], field) end
end
return 1"""
"""Takes `FIELD ...`, and removes the hash's other fields."""

RANK = """
for _, entry in ipairs(cjson.decode(redis.call('HGET', KEYS[1], 'top') or '[]')) do
  if entry[2] == ARGV[1] then return {entry[1], entry[3]} end
end
return false"""
"""Takes an item, and returns its rank and score, or nil if the board does not list it."""

HOLDING = """
local fields = redis.call('HMGET', KEYS[1], 'top', 'counts_24h')
local holds = #ARGV == 0
for _, text in ipairs(ARGV) do holds = holds or string.find(fields[1] or '', text, 1, true) ~= nil end
return holds and fields"""
"""Takes `TEXT ...`, and returns the board's `top` and `counts_24h`, or nil if `top` has none of the texts."""

SWAP = """
if redis.call('HGET', KEYS[1], 'top') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'top', ARGV[2], 'counts_24h', ARGV[3])
return 1"""
"""Takes `OLD_TOP TOP COUNTS_24H`, and replaces the entries if they are the old ones. Returns 1 if so."""

PUT = """
local gained = redis.call('HSET', KEYS[1], unpack(ARGV))
if redis.call('HEXISTS', KEYS[1], '') == 1 then redis.call('HINCRBY', KEYS[1], '', gained) end
return 1"""
"""Takes `ITEM ENTRY ...` for a leaderboard's hash, and keeps its count. A lost count stays lost."""

TAKE_OUT = """
local lost = redis.call('HDEL', KEYS[1], unpack(ARGV))
if lost > 0 and redis.call('HEXISTS', KEYS[1], '') == 1 then redis.call('HINCRBY', KEYS[1], '', -lost) end
return 1"""
"""Takes `ITEM ...`, and is the reverse of `PUT`."""

_LIBRARY = f"""#!lua name=hitparade
redis.register_function{{
  function_name = 'hitparade_rank',
  flags = {{'no-writes'}},
  callback = function(KEYS, ARGV) {RANK} end,
}}"""


def offer_rank_function(client: Any) -> None:
    """Loads `hitparade_rank` for the user's own readers, if the server takes functions."""
    with suppress(ResponseError):
        client.function_load(_LIBRARY, replace=True)
