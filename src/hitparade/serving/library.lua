#!lua name=hitparade

-- FCALL hitparade_publish 1 KEY VERSION FIELD VALUE ...
-- Replaces the hash unless it holds a later version. Returns 0 if so, 1 if it replaced one, and 2 if there was none.
redis.register_function('hitparade_publish', function(keys, args)
  local stored = redis.call('HGET', keys[1], 'version')
  if stored and stored > args[1] then
    return 0
  end
  redis.call('HSET', keys[1], unpack(args, 2))
  return stored and 1 or 2
end)

-- FCALL hitparade_amend 1 KEY FIELD VALUE
-- Sets the field if the hash exists, so that a lost one stays lost.
redis.register_function('hitparade_amend', function(keys, args)
  if redis.call('EXISTS', keys[1]) == 1 then
    redis.call('HSET', keys[1], args[1], args[2])
  end
  return 1
end)

-- FCALL hitparade_keep 1 KEY FIELD ...
-- Removes the hash's other fields.
redis.register_function('hitparade_keep', function(keys, args)
  local kept = {}
  for _, field in ipairs(args) do
    kept[field] = true
  end
  for _, field in ipairs(redis.call('HKEYS', keys[1])) do
    if not kept[field] then
      redis.call('HDEL', keys[1], field)
    end
  end
  return 1
end)

-- FCALL_RO hitparade_rank 1 KEY ITEM
-- Returns the item's rank and score, or nil if the board does not list it.
redis.register_function{
  function_name = 'hitparade_rank',
  flags = {'no-writes'},
  callback = function(keys, args)
    for _, entry in ipairs(cjson.decode(redis.call('HGET', keys[1], 'top') or '[]')) do
      if entry[2] == args[1] then
        return {entry[1], entry[3]}
      end
    end
    return false
  end,
}

-- FCALL hitparade_holding 1 KEY TEXT ...
-- Returns the board's `top` and `counts_24h`, or nil if there are texts and `top` holds none of them.
redis.register_function('hitparade_holding', function(keys, args)
  local fields = redis.call('HMGET', keys[1], 'top', 'counts_24h')
  local holds = #args == 0
  for _, text in ipairs(args) do
    holds = holds or string.find(fields[1] or '', text, 1, true) ~= nil
  end
  return holds and fields
end)

-- FCALL hitparade_swap 1 KEY OLD_TOP TOP COUNTS_24H
-- Replaces the board's entries if they are still the old ones. Returns 1 if it did.
redis.register_function('hitparade_swap', function(keys, args)
  if redis.call('HGET', keys[1], 'top') ~= args[1] then
    return 0
  end
  redis.call('HSET', keys[1], 'top', args[2], 'counts_24h', args[3])
  return 1
end)

-- FCALL hitparade_move 1 KEY N MEMBER ... 0 MEMBER ...
-- Takes N members out of a leaderboard's sorted set, and puts the others in.
redis.register_function('hitparade_move', function(keys, args)
  local last = 1 + tonumber(args[1])
  if last > 1 then
    redis.call('ZREM', keys[1], unpack(args, 2, last))
  end
  if #args > last then
    redis.call('ZADD', keys[1], unpack(args, last + 1))
  end
  return 1
end)

-- FCALL hitparade_put 1 KEY N ITEM ... ITEM ENTRY ...
-- Takes N items out of a leaderboard's hash, sets the others, and keeps its count of fields. A lost count stays lost.
redis.register_function('hitparade_put', function(keys, args)
  local last, gained = 1 + tonumber(args[1]), 0
  if last > 1 then
    gained = gained - redis.call('HDEL', keys[1], unpack(args, 2, last))
  end
  if #args > last then
    gained = gained + redis.call('HSET', keys[1], unpack(args, last + 1))
  end
  if gained ~= 0 and redis.call('HEXISTS', keys[1], '') == 1 then
    redis.call('HINCRBY', keys[1], '', gained)
  end
  return 1
end)
