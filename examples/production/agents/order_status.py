"""Looks an order up in orders.json, which stands for the agent's database."""

import argparse
import json
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--order", required=True)
order = parser.parse_args().order

try:
    statuses = json.loads(Path("orders.json").read_text())
except FileNotFoundError:
    sys.exit("The order database is unreachable.")
print(f"Order {order} is {statuses.get(order, 'unknown')}.")
