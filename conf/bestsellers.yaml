# A shop: units sold, revenue and downloads, for each category and geography.
# An event: {"event_id": "e1", "event_type": "purchase", "item_id": "sku_7", "category": "books",
#            "value": 24.50, "timestamp": "2025-06-10T12:00:00Z",
#            "metadata": {"geography": "de", "quantity": 2, "verified": true,
#                         "user_id": "u1", "device_id": "d1", "ip": "203.0.113.7"}}
# `value` is the amount paid for all the units. A refund is a purchase with a negative value, and
# `metadata.refund_of` is the event_id of its sale.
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
  refund_of: string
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
  refund_of: metadata.refund_of

reverses: refund_of  # so that a refund takes away only what its sale has added

catalog: {overrides: [category]}  # so that a recategorised item moves, whatever its old events say

windows:
  hour: {rolling: 1h, step: 5m}
  day: {calendar: day}
  week: {calendar: week}
  all: {all_time: true}
  popular: {decay: 6.9315h}  # a decay rate of 0.1 an hour: ln 2 / 0.1

charts:
  units:
    where: &sold type = 'purchase' AND coalesce(verified, true) AND (refund_of IS NULL OR value <= 0)
    sum: CASE WHEN value < 0 THEN -abs(coalesce(quantity, 1)) ELSE coalesce(quantity, 1) END
    by: [category, geography]
    limits: &velocity
      - {per: [user_id], every: 1h, events: 20, where: &not_refund "coalesce(value, 0) >= 0"}
      - {per: [ip], every: 1h, events: 60, where: *not_refund}
      # Refunds that name no sale have caps of their own.
      - {per: [user_id], every: 1h, events: 20, where: value < 0}
      - {per: [ip], every: 1h, events: 60, where: value < 0}
  revenue:
    where: *sold
    sum: value
    by: [category, geography]
    limits: *velocity
  downloads:
    where: type = 'download' AND refund_of IS NULL  # No limit applies to an event that has it.
    sum: 1
    by: [category, geography]
    limits:
      - {per: [device_id, item_id], every: 24h, events: 1}
      - {per: [user_id], every: 1h, events: 20}
      - {per: [ip], every: 1h, events: 60}
