"""Loads the native library and declares its C API."""

import ctypes
import sys
from pathlib import Path

_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


class CFeature(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("index", ctypes.c_int), ("enabled", ctypes.c_int))


library = ctypes.CDLL(str(Path(__file__).parent / "lib" / f"libmatmul{_SUFFIX}"))
library.matmul_features.argtypes = [ctypes.POINTER(ctypes.c_size_t)]
library.matmul_features.restype = ctypes.POINTER(CFeature)
library.matmul_multiply.argtypes = [ctypes.POINTER(ctypes.c_double)] * 3 + [ctypes.c_int] * 3
library.matmul_why_no_gpu.restype = ctypes.c_char_p
library.matmul_last_error.restype = ctypes.c_char_p
