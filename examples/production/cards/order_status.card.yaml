name: order_status
version: 1.0.0
description: Tells whether an order has been shipped.
entrypoint: ["python", "agents/order_status.py"]
inputs:
  order: {type: string, description: The order's number., required: true}
tags: [orders]
