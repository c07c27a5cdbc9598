import json
import zlib

rows = [{"id": number, "tags": [str(number)] * 3} for number in range(3000)]
packed = zlib.compress(json.dumps(rows).encode())
print(len(json.loads(zlib.decompress(packed))))
