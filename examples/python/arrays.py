"""Keeps every NumPy array in a list, or with `--mended` only its mean. `--slow` takes 3 seconds."""

import sys
import time

import numpy

history = []


def step(number: int) -> None:
    frame = numpy.full((100, 100), float(number))  # @guilty
    history.append(float(frame.mean()) if "--mended" in sys.argv else frame)


for number in range(300):
    step(number)
    time.sleep(0.01 if "--slow" in sys.argv else 0)
