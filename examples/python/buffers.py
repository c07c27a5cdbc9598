"""Takes buffers from `malloc`, through ctypes, and frees them only with `--mended`."""

import ctypes
import sys

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]


def encode(text: str) -> bytes:
    data = text.encode()
    buffer = libc.malloc(4096)  # @guilty
    ctypes.memmove(buffer, data, len(data))
    result = ctypes.string_at(buffer, len(data))
    if "--mended" in sys.argv:
        libc.free(buffer)
    return result


for number in range(200):
    encode(f"message {number}")
