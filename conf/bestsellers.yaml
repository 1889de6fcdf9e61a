# A shop: units sold, revenue and downloads, for each category and geography.
# An event: {"event_id": "e1", "event_type": "purchase", "item_id": "sku_7", "category": "books",
#            "value": 24.50, "timestamp": "2025-06-10T12:00:00Z",
#            "metadata": {"geography": "de", "quantity": 2, "verified": true,
#                         "user_id": "u1", "device_id": "d1", "ip": "203.0.113.7"}}
# `value` is the amount paid for all the units. A refund is a purchase with a negative value.
name: bestsellers
timezone: UTC

fields:
  category: label
  geography: label
  value: decimal
  quantity: integer
  verified: boolean
  device_id: string
  ip: string
people: [device_id, ip]  # `erase --user` takes these too, and finds them in any event

columns:
  type: event_type
  ts: timestamp
  user_id: metadata.user_id
  geography: metadata.geography
  quantity: metadata.quantity
  verified: metadata.verified
  device_id: metadata.device_id
  ip: metadata.ip

catalog: {overrides: [category]}  # so that a recategorised item moves, whatever its old events say

windows:
  hour: {rolling: 1h, step: 5m}
  day: {calendar: day}
  week: {calendar: week}
  all: {all_time: true}
  popular: {decay: 6.9315h}  # a decay rate of 0.1 an hour: ln 2 / 0.1

charts:
  units:
    where: &sold type = 'purchase' AND coalesce(verified, true)
    sum: CASE WHEN value < 0 THEN -abs(coalesce(quantity, 1)) ELSE coalesce(quantity, 1) END
    by: [category, geography]
    limits: &velocity
      - {per: [user_id], every: 1h, events: 20, where: &not_refund "coalesce(value, 0) >= 0"}
      - {per: [ip], every: 1h, events: 60, where: *not_refund}
      # Refunds have caps of their own, or buying and returning in bulk would sink a rival.
      - {per: [user_id], every: 1h, events: 20, where: value < 0}
      - {per: [ip], every: 1h, events: 60, where: value < 0}
  revenue:
    where: *sold
    sum: value
    by: [category, geography]
    limits: *velocity
  downloads:
    where: type = 'download'
    sum: 1
    by: [category, geography]
    limits:
      - {per: [device_id, item_id], every: 24h, events: 1}
      - {per: [user_id], every: 1h, events: 20}
      - {per: [ip], every: 1h, events: 60}
