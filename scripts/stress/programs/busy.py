"""busy.py LIBRARY: allocates, imports, loads libraries and starts threads until SIGTERM.

It verifies each result, and adds a byte to the file `beats` whenever every job has run again.
"""

import _ctypes
import ctypes
import importlib
import json
import os
import signal
import sys
import threading
import time
import traceback
import zlib
from collections.abc import Callable
from pathlib import Path


def pack(turn: int) -> bool:
    document = [{"id": number, "text": f"{turn % 97}." * number} for number in range(turn % 200)]
    packed = zlib.compress(json.dumps(document).encode())
    return bool(json.loads(zlib.decompress(packed)) == document)


def load(turn: int) -> bool:
    library = ctypes.CDLL(sys.argv[1])
    is_right = library.survives(str(turn).encode(), turn * 997 % 300_000) == 1
    _ctypes.dlclose(library._handle)
    return bool(is_right)


def reimport(turn: int) -> bool:
    sys.modules.pop("colorsys", None)
    return bool(importlib.import_module("colorsys").rgb_to_hsv(turn, turn, turn) == (0, 0, turn))


def spawn(turn: int) -> bool:
    made: list[bytes] = []
    thread = threading.Thread(target=lambda: made.append(bytes([turn % 256]) * 50_000))
    thread.start()
    thread.join()
    return made[0].count(turn % 256) == 50_000


JOBS: list[Callable[[int], bool]] = [pack, load, reimport, spawn]
turns = dict.fromkeys(JOBS, 0)
is_over = False


def work(job: Callable[[int], bool]) -> None:
    try:
        while not is_over:
            if not job(turns[job]):
                raise ValueError(f"{job.__name__} is wrong in turn {turns[job]}")
            turns[job] += 1
            time.sleep(0.001)
    except Exception:
        traceback.print_exc()
        os._exit(1)


def end(*_: object) -> None:
    global is_over
    is_over = True


signal.signal(signal.SIGTERM, end)
Path("pid").write_text(str(os.getpid()))
for job in JOBS:
    threading.Thread(target=work, args=[job]).start()
with open("beats", "wb", buffering=0) as beats:
    seen = dict(turns)
    while not is_over:
        time.sleep(0.005)
        if all(turns[job] > seen[job] for job in JOBS):
            seen = dict(turns)
            beats.write(b".")
