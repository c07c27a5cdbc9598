"""python_depth.py LIBRARY DEPTH...: prints the nanoseconds that a stack of each depth adds."""

import ctypes
import statistics
import sys

added = ctypes.CDLL(sys.argv[1]).added
added.restype = ctypes.c_double


def under(frames: int) -> float:
    return under(frames - 1) if frames > 1 else float(added())


for depth in sys.argv[2:]:
    costs = []
    for _ in range(5):
        costs.append(under(int(depth) - 1))
    print(statistics.median(costs))
