# A music service: each country's Top 200, with charts of artists, genres, listeners, new and viral tracks.
# An event: {"event_id": "e1", "track_id": "track_7", "user_id": "u1", "country": "jp", "seconds": 212,
#            "ts": "2025-06-10T12:00:00Z"}
# A row of the catalog: {"track_id": "track_7", "name": "Paper Moon", "lead": "artist_2",
#                        "artists": ["artist_2", "artist_9"], "genres": ["pop"], "released": "2025-06-06"}
name: music
timezone: UTC  # for the worldwide boards, and for a country that is not listed below
timezones:
  country:
    us: America/New_York
    jp: Asia/Tokyo
    gb: Europe/London
    de: Europe/Berlin
    br: America/Sao_Paulo
    in: Asia/Kolkata
    fr: Europe/Paris
    kr: Asia/Seoul

fields:
  country: label
  seconds: integer
  lead: string
  artists: {strings: ";"}
  genres: {labels: "|"}
  released: time
  cover: string

columns: {item_id: track_id}
catalog: {overrides: [lead, artists, genres]}

windows:
  day: {calendar: day, lock_after: 2d}
  week: {calendar: week, starts: friday, lock_after: 2d}
  four_weeks: {rolling: 28d, step: 1d}
  rising: {velocity: {fast: 1h, slow: 3d}}

charts:
  tracks:
    where: &heard seconds >= 30
    sum: 1
    by: [country]
    limits: &ten_a_day [{per: [user_id, item_id], every: day, events: 10}]
    at_most: {entries: 3, per: lead}
    show: [lead, cover]
    windows: [day, week]
    top: 200
  artists:
    where: *heard
    sum: 1
    item: artists
    by: [country]
    limits: *ten_a_day
    windows: [day, week]
    top: 200
  genres:
    where: *heard
    sum: 1
    by: [genres, country]
    limits: *ten_a_day
    show: [lead, cover]
    windows: [week]
    top: 50
  listeners:
    where: *heard
    distinct: user_id
    item: artists
    windows: [four_weeks]
    top: 200
  new_releases:
    where: *heard
    sum: 1
    by: [country]
    limits: *ten_a_day
    eligible: released > as_of - interval 14 days
    show: [lead, cover, released]
    windows: [week]
    top: 50
  viral:
    where: *heard
    sum: 1
    by: [country]
    limits: [{per: [user_id, item_id], every: day, events: 1}]  # It takes many people, not one fan.
    show: [lead, cover]
    windows: [rising]
    top: 50
