"""Deflates a file in pieces, on any number of threads, such that the pieces join into one stream.

libdeflate is twice as fast as zlib-ng for a smaller result, but it ends every piece with a final
block. zlib's inflater can stop at each block, which tells which bit to clear (RFC 1951, 3.2.3).
Python's modules have no such call, hence ctypes.
"""

import ctypes
import functools
from collections.abc import Callable
from contextlib import suppress

import deflate
from zlib_ng import zlib_ng

from packager.errors import BuildError

PIECE = 1 << 20
LEVELS = {"fast": 1, "default": 5, "best": 9}

_RAW_STREAM = -15
_STOP_AT_BLOCKS = 5  # Z_BLOCK
_AT_BOUNDARY, _IN_FINAL_BLOCK, _UNUSED_BITS = 128, 64, 63  # parts of z_stream.data_type
_STORED_HEADER_BITS = 3
_EMPTY_STORED_BLOCK = b"\x00\x00\xff\xff"


class _Stream(ctypes.Structure):
    """zlib's. zlib-ng's is the same as far as `data_type`, and then shorter."""

    _fields_ = (
        ("next_in", ctypes.c_char_p),
        ("avail_in", ctypes.c_uint),
        ("total_in", ctypes.c_ulong),
        ("next_out", ctypes.c_void_p),
        ("avail_out", ctypes.c_uint),
        ("total_out", ctypes.c_ulong),
        ("private", ctypes.c_void_p * 5),
        ("data_type", ctypes.c_int),
        ("reserved", ctypes.c_ulong * 2),
    )


def deflate_piece(data: bytes, level: int, *, last: bool) -> bytes | bytearray:
    packed = deflate.deflate_compress(data, level)
    if last:
        return packed
    if not (span := _final_block(bytes(packed), data)):
        raise BuildError("A deflated piece does not inflate again.")
    final_block, end = span
    packed[final_block // 8] &= ~(1 << final_block % 8)
    # An empty stored block brings the stream to a whole byte. The padding serves as its header.
    padding = len(packed) * 8 - end
    return packed + (b"\x00" if padding < _STORED_HEADER_BITS else b"") + _EMPTY_STORED_BLOCK


def _final_block(packed: bytes, data: bytes) -> tuple[int, int] | None:
    """In bits, where it starts and ends. None unless `packed` inflates to `data`."""
    (begin, inflate, finish), output = _inflater(), bytearray(len(data) + 1)
    address = ctypes.addressof(ctypes.c_char.from_buffer(output))
    stream = _Stream(packed, len(packed), 0, address, len(output))
    handle, start = ctypes.byref(stream), 0
    status = begin(handle, _RAW_STREAM)
    try:
        while status == 0 and (status := inflate(handle, _STOP_AT_BLOCKS)) == 0:
            if stream.data_type & _AT_BOUNDARY:
                end = stream.total_in * 8 - (stream.data_type & _UNUSED_BITS)
                if stream.data_type & _IN_FINAL_BLOCK:
                    is_same = stream.total_out == len(data) and output.startswith(data)
                    return (start, end) if is_same else None
                start = end
    finally:
        finish(handle)
    return None


@functools.cache
def _inflater() -> list[Callable[..., int]]:
    """zlib-ng's is twice as fast, but not every build of its module exports it."""
    with suppress(OSError, AttributeError):
        fast = ctypes.CDLL(zlib_ng.__file__)
        return [fast.zng_inflateInit2, fast.zng_inflate, fast.zng_inflateEnd]
    try:
        zlib = ctypes.CDLL("libz.so.1")
    except OSError:
        raise BuildError("This machine has no libz.so.1.", cure="Install zlib.") from None
    version = (b"1", ctypes.sizeof(_Stream))
    return [lambda *given: zlib.inflateInit2_(*given, *version), zlib.inflate, zlib.inflateEnd]
