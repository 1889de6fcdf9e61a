name: shop
fields: {order: string, country: label, quantity: integer, price: decimal}
columns: {item_id: product, ts: time}
unique: [order, item_id]  # each product of an order counts once, even if its row is repeated
windows:
  today: {calendar: day}
charts:
  revenue: {sum: quantity * price, by: [country]}
