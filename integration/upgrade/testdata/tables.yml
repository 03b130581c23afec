tables:
  orders: {history: beside}
  customers: {history: beside, delete_mode: soft}
  carts: {history: beside}
  clicks: {append: true}
