"""Allocates from many kinds of frame, and prints the stack that Python itself sees at each.

Each place has a size of its own. The output maps it to the count of blocks and to the frames.
"""

from __future__ import annotations

import asyncio
import ctypes
import json
import os
import sys
import threading
import traceback
from collections.abc import Generator, Iterator
from typing import Any

malloc = ctypes.CDLL(None).malloc
malloc_with_gil = ctypes.PyDLL(None).malloc
relay = ctypes.CDLL("./librelay.so").relay
Callback = ctypes.CFUNCTYPE(None)
seen: dict[int, list[Any]] = {}


def size(number: int) -> int:
    """Notes the stack of its caller."""
    frames = [
        [getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_code.co_filename, line]
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    noted = seen.setdefault(70_000 + number, [0, frames])
    assert noted[1] == frames
    noted[0] += 1
    return 70_000 + number


class Shape:
    def __init__(self, number: int) -> None:
        malloc(size(number))

    def __add__(self, number: int) -> None:
        malloc_with_gil(size(number))

    @property
    def area(self) -> None:
        [malloc(size(number)) for number in (4,)]


def inner() -> Generator[None, None, None]:
    malloc(size(10))
    try:
        yield
    except KeyError:
        malloc(size(11))
    yield


def outer() -> Iterator[None]:
    yield from inner()


async def leaf(number: int) -> None:
    await asyncio.sleep(0)
    malloc(size(number))


async def branch() -> None:
    await leaf(12)
    await asyncio.gather(leaf(13), leaf(13))


def descend(depth: int) -> None:
    descend(depth - 1) if depth else malloc(size(15))


def größe_λ_𠀀() -> None:
    malloc(size(16))


def called_back() -> None:
    relay(Callback(lambda: sorted([17], key=lambda number: malloc(size(number))) and None))


def work(depth: int, number: int) -> None:
    for _ in range(1 if depth else 200):
        work(depth - 1, number) if depth else malloc(size(number))


malloc(size(1))
# Often enough for the interpreter to specialise the calls.
for _ in range(2000):
    shape = Shape(2)
    shape + 3  # noqa: B018
    shape.area  # noqa: B018
steps: Any = outer()
next(steps)
steps.throw(KeyError())
asyncio.run(branch())
sys.setrecursionlimit(5000)
descend(1500)
größe_λ_𠀀()
relay(Callback(called_back))
threads = [threading.Thread(target=work, args=(depth, 20 + depth)) for depth in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
# Each code object dies before the next is made, which mostly gets its address.
for number in range(100, 200):
    source = "\n" * (number * 7 % 400) + f"def f{number}(): malloc(size({number}))\nf{number}()"
    exec(compile(source, f"é{number}.py", "exec"), {"malloc": malloc, "size": size})
if os.fork() == 0:
    seen.clear()
    malloc(size(30))
    print(json.dumps(seen), flush=True)
    os._exit(0)
os.wait()
print(json.dumps(seen))
