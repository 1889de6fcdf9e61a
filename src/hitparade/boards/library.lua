#!lua name=hitparade

-- FCALL hitparade_publish 1 KEY VERSION FIELD VALUE ...
-- Replaces the hash unless it holds a later version. Returns 1 if it did.
redis.register_function('hitparade_publish', function(keys, args)
  local stored = redis.call('HGET', keys[1], 'version')
  if stored and stored > args[1] then
    return 0
  end
  redis.call('HSET', keys[1], unpack(args, 2))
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
