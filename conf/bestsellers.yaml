# A shop: units sold, revenue and downloads, for each category and geography.
# An event: {"event_id": "e1", "event_type": "purchase", "item_id": "sku_7", "category": "books",
#            "value": 24.50, "timestamp": "2025-06-10T12:00:00Z",
#            "metadata": {"geography": "de", "quantity": 2, "verified": true, "user_id": "u1"}}
# `value` is the amount paid for all the units. A refund is a purchase with a negative value.
name: bestsellers
timezone: UTC

fields:
  category: label
  geography: label
  value: decimal
  quantity: integer
  verified: boolean

columns:
  type: event_type
  ts: timestamp
  user_id: metadata.user_id
  geography: metadata.geography
  quantity: metadata.quantity
  verified: metadata.verified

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
  revenue:
    where: *sold
    sum: value
    by: [category, geography]
  downloads:
    where: type = 'download'
    sum: 1
    by: [category, geography]
