"""Has an extension lose 20 blocks in each way, and keeps making objects if it is asked to."""

import sys
import time

import extension

for _ in range(20):
    extension.lose_block(67_001)
    extension.lose_memory(67_002)
    extension.lose_object(67_003)
large, small = [], None
for _ in range(300 if "grows" in sys.argv else 0):
    large.append(bytes(10_000))  # @objects
    for _ in range(1000):
        small = (small,)
    time.sleep(0.01)
