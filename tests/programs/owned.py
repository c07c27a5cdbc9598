"""Loses 40 blocks on each of three lines, as Owned.java does."""

import ctypes
import sys

take = ctypes.CDLL("./libowned.so").take
take.restype = None


def add(size):
    take(size, False)  # @add


def fill(unit, is_mended):
    take(3001 * unit, is_mended)  # @first
    take(2002 * unit, False)  # @second
    (lambda: add(1003 * unit))()


def extra():
    take(1003, False)


# The interpreter specialises a line that has run often.
for turn in range(-1000 if "hot" in sys.argv else 0, 60 if "more" in sys.argv else 40):
    fill(int(turn >= 0), "mended" in sys.argv)
for _ in range(40 if "extra" in sys.argv else 0):
    extra()
