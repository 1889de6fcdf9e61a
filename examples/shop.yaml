name: shop
fields: {country: label, quantity: integer, price: decimal}
columns: {event_id: order, item_id: product, ts: time}
windows:
  today: {calendar: day}
charts:
  revenue: {sum: quantity * price, by: [country]}
