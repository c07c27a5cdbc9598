"""Writes and parses a JSON document, over and over."""

import json

document = [
    {"id": number, "name": f"item {number}", "tags": ["a", "b", str(number)], "price": number / 7}
    for number in range(5000)
]
for _ in range(60):
    document = json.loads(json.dumps(document))
print(len(document))
