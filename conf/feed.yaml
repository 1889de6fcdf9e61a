# A feed: what is popular now, and the top of the week, in each team, space or channel.
# An event: {"event_id": "e1", "type": "reaction", "item_id": "post_7", "scope": "design",
#            "user_id": "u1", "author": "u2", "is_bot": false, "ts": "2025-06-10T12:00:00Z"}
name: feed
timezone: UTC

fields:
  scope: string
  author: string
  is_bot: boolean
people: [author]  # beside user_id, so that an erasure finds the id here too

windows:
  popular: {decay: 12h}
  week: {rolling: 7d, step: 1m}

charts:
  posts:
    where: NOT coalesce(is_bot, false) AND coalesce(user_id != author, true)
    sum: CASE type WHEN 'view' THEN 1 WHEN 'reaction' THEN 3 WHEN 'comment' THEN 5 END
    by: [scope]
    rollup: []
    top: 5000  # deep enough to fill the pages of a viewer who may see little
    limits:
      - {per: [user_id, item_id, type], every: 1h, events: 1}
      - {per: [user_id], every: 24h, events: 200}

service:
  popular:
    chart: posts
    window: popular
    # Say who may see it, with one of these. Until then only `hitparade serve --open` serves it, as a trial.
    # permission: {url: "https://app.example.com/may-see"}
    # permission: public
