name: game
fields: {points: integer}
columns: {item_id: player}
windows:
  all: {all_time: true}
charts:
  best:
    max: points
    every_item: {per_key: 3}  # tiny, so that docs/redis.md can show a leaderboard in two parts
