"""Matrix multiplication in C++."""

import ctypes
import warnings
from collections.abc import Sequence

from matmul import runtime
from matmul._library import library

__all__ = ["multiply", "runtime"]

Matrix = Sequence[Sequence[float]]


def multiply(a: Matrix, b: Matrix) -> list[list[float]]:
    rows, inner, columns = len(a), len(b), len(b[0]) if b else 0
    if any(len(row) != inner for row in a) or any(len(row) != columns for row in b):
        raise ValueError("each row of a must be as long as b is tall, and b must be rectangular")
    built_for_gpu = any(each.name == "CUDA" and each.enabled for each in runtime.libinfo_features())
    if built_for_gpu and (reason := runtime.why_no_gpu()):
        warnings.warn(f"matmul is using the CPU: {reason}", RuntimeWarning, stacklevel=2)
    product = (ctypes.c_double * (rows * columns))()
    if library.matmul_multiply(_flat(a), _flat(b), product, rows, inner, columns):
        raise RuntimeError(library.matmul_last_error().decode())
    return [product[row * columns : (row + 1) * columns] for row in range(rows)]


def _flat(matrix: Matrix) -> ctypes.Array:
    values = [value for row in matrix for value in row]
    return (ctypes.c_double * len(values))(*values)
