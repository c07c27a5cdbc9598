"""Reaches the C API through ctypes, and checks its answers."""

import ctypes
from ctypes import byref, c_char, c_char_p, c_double, c_long, c_size_t, c_void_p, sizeof


class Resource(ctypes.Structure):
    _fields_ = (
        ("address", c_void_p),
        ("bytes", c_size_t),
        ("age_seconds", c_double),
        ("thread", c_size_t),
        ("resource", c_char * 256),
        ("op", c_char * 256),
    )


api = ctypes.CDLL(None)
api.malloc.restype = c_void_p
api.dripline_alive_since.restype = c_long
api.dripline_error.restype = c_char_p

api.dripline_snapshot(b"before")
api.dripline_op_push(b"from python")
block = api.malloc(c_size_t(54321))
api.dripline_op_pop()
api.dripline_op_pop()

found = Resource()
assert api.dripline_find(None, c_void_p(block + 9), byref(found), c_size_t(sizeof(found))) == 0
assert (found.address, found.bytes, found.op) == (block, 54321, b"from python")
assert api.dripline_alive_since(b"before") >= 1
assert api.dripline_alive_since(b"after") == -3
assert b"before" in api.dripline_error()

api.dripline_pause()
assert api.dripline_is_tracking() == 0
api.dripline_resume()
assert api.dripline_is_tracking() == 1
