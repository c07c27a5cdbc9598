"""Uses all of the module `dripline`, and prints what each assertion said."""

import asyncio
import ctypes
import sys
import threading

import dripline

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
kept = []


class Cycle:
    def __init__(self, size):
        self.block, self.me = libc.malloc(size), self

    def __del__(self):
        libc.free(self.block)


def attempt(name, work, **options):
    try:
        dripline.no_leaks(**options)(work)()
        print(name, "passed")
    except dripline.LeakError as error:
        print(name, "left", error.resources, error.size)
        print(error, file=sys.stderr)
    except dripline.Error:
        print(name, "has no verdict")


def leak():
    kept.append(libc.malloc(68_001))  # @leak


def work_in_python():
    import decimal

    kept.append([bytes(5000), sys.intern("x" * 5000), {str(n): n for n in range(50_000)}])
    decimal.Decimal(1)


def leak_elsewhere():
    thread = threading.Thread(target=leak)
    thread.start()
    thread.join()


@dripline.op("task")
async def task(size):
    await asyncio.sleep(0)
    libc.malloc(size)


async def bystander():
    libc.malloc(68_005)


async def tasks():
    await asyncio.gather(task(68_004), bystander())


print(dripline.is_present(), dripline.is_tracking())
attempt("leak", leak)
attempt("small leak", leak, max_bytes=68_001)
attempt("python", work_in_python)
attempt("cycle", lambda: Cycle(68_000).block)
attempt("thread", leak_elsewhere)
attempt("this thread", leak_elsewhere, this_thread=True)
with dripline.op("outer é"):
    with dripline.op("inner"):
        libc.malloc(68_002)
    libc.malloc(68_003)
asyncio.run(tasks())
with dripline.paused():
    with dripline.paused():
        pass
    libc.malloc(68_006)
    attempt("paused", leak)
dripline.snapshot("before")
Cycle(68_007)
dripline.snapshot("after")
for wrong in (lambda: dripline.op("a\0"), lambda: dripline.snapshot(1)):
    try:
        wrong()
    except (TypeError, ValueError) as error:
        print(error)
