"""Keeps a block for each line of its input, through a module that it loads late."""

import os
import sys

kept = []


def keep():
    import ctypes

    kept.append(ctypes.CDLL(None).malloc(77777))  # @keep


print(os.getpid(), flush=True)
for _ in sys.stdin:
    keep()
    print("done", flush=True)
