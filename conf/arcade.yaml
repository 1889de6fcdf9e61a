# A game's leaderboards: each player's best and latest score, by season and region, with a rank for everyone.
# An event: {"player": "p1", "score": 4200, "session_id": "match_7", "region": "eu", "ts": "2025-06-10T12:00:00Z"}
name: arcade
timezone: UTC

fields:
  points: integer
  session_id: string
  region: label
columns: {item_id: player, points: score}
unique: [session_id, item_id]  # a match that is reported twice counts once
people: [item_id]              # a player is an item, and `erase` takes either word for one
# review: points > 1000000     # holds such a score back until an admin approves it

windows:
  season: {seasons: {1: 2024-01-01}, every: 4w}
  all: {all_time: true}

charts:
  best: {max: points, ties: earliest, by: [region], every_item: {keep_past: 4w}}
  latest: {last: points, ties: earliest, by: [region], every_item: {keep_past: 4w}}
