# An app store: top free, top paid and top grossing, for each country and category.
# An event: {"event_id": "e1", "app_id": "app_7", "type": "install", "tier": "free",
#            "country": "us", "category": "games", "ts": "2025-06-10T12:00:00Z"}
# A refund is a purchase with negative revenue.
name: appstore
timezone: UTC

fields:
  country: label
  category: label
  tier: label
  revenue: decimal

columns: {item_id: app_id}

windows:
  trending: {velocity: {fast: 10m, slow: 24h}, top: 100}
  daily: {rolling: 24h, step: 15m}
  weekly: {rolling: 7d, step: 1h}
  all: {all_time: true}

charts:
  free:
    where: type = 'install' AND tier = 'free'
    sum: 1
    by: [country, category]
  paid:
    where: type = 'install' AND tier = 'paid'
    sum: 1
    by: [country, category]
  grossing:
    where: type = 'purchase'
    sum: revenue
    by: [country, category]
