"""Uses much of the standard library, and NumPy if that is there. It leaks nothing."""

from __future__ import annotations

import array
import asyncio
import bz2
import concurrent.futures
import ctypes
import dataclasses
import datetime
import decimal
import getpass
import hashlib
import importlib
import json
import locale
import logging
import lzma
import mmap
import os
import pickle
import re
import socket
import sqlite3
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import unittest.mock
import uuid
import xml.etree.ElementTree as tree
import zlib
from contextlib import closing, suppress


@dataclasses.dataclass
class Row:
    name: str
    values: list[int]


def work(seed: int) -> int:
    rows = [Row(f"row {number}", list(range(seed + 100))) for number in range(20)]
    data = pickle.dumps(rows) + json.dumps([dataclasses.asdict(row) for row in rows]).encode()
    for module in (zlib, bz2, lzma):
        assert module.decompress(module.compress(data[:2000])) == data[:2000]
    with closing(sqlite3.connect(":memory:")) as base:
        base.execute("create table t (name, digest)")
        base.executemany("insert into t values (?, ?)", [(row.name, data[:50]) for row in rows])
        base.create_function("twice", 1, lambda text: text * 2)
        base.execute("select twice(name) from t").fetchall()
    tree.fromstring("<a>" + "<b c='d'>e</b>" * 100 + "</a>")
    re.compile(rf"(?P<name>\w+) {seed}").findall(repr(rows))
    sys.intern(f"{seed}" * 1000)
    return len(hashlib.sha256(data).hexdigest() + str(decimal.Decimal(seed) ** 300))


async def echo() -> None:
    one, other = socket.socketpair()
    reader, first = await asyncio.open_connection(sock=one)
    _, second = await asyncio.open_connection(sock=other)
    second.write(b"line\n")
    await reader.readline()
    first.close()
    second.close()


with suppress(locale.Error):
    locale.setlocale(locale.LC_ALL, "")
with suppress(KeyError, OSError):
    getpass.getuser()
logging.getLogger("clean").debug("%s %s", datetime.datetime.now().astimezone(), uuid.uuid4())
with concurrent.futures.ThreadPoolExecutor(3) as pool:
    list(pool.map(work, range(3)))
asyncio.run(echo())
client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
with suppress(ssl.SSLWantReadError):
    client.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="a.example").do_handshake()
with tempfile.TemporaryDirectory() as folder, mmap.mmap(-1, 4096):
    os.listdir(folder)
subprocess.run(["true"], check=True)
unittest.mock.Mock().call(array.array("d", range(1000)))
numbers = (ctypes.c_int * 3)(3, 1, 2)
compare = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.POINTER(ctypes.c_int)] * 2)
ctypes.CDLL(None).qsort(numbers, 3, 4, compare(lambda one, other: one[0] - other[0]))
threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
kept = {number: bytes(1000) for number in range(100)}
if "numpy" in sys.argv:
    numpy = importlib.import_module("numpy")
    matrix = numpy.random.default_rng(1).random((50, 50))
    numpy.fft.fft(numpy.linalg.inv(matrix @ matrix.T)).real.astype("float32").sum(axis=0)
    repr(numpy.sort(matrix))
