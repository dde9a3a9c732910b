"""What this build of the library can do."""

import ctypes
from dataclasses import dataclass

from matmul._library import library


@dataclass(frozen=True)
class Feature:
    name: str
    index: int
    enabled: bool


def libinfo_features() -> list[Feature]:
    """Every compile-time feature, enabled or not."""
    count = ctypes.c_size_t()
    features = library.matmul_features(ctypes.byref(count))[: count.value]
    return [Feature(each.name.decode(), each.index, bool(each.enabled)) for each in features]


def why_no_gpu() -> str:
    """Empty if products are computed on a GPU."""
    return (library.matmul_why_no_gpu() or b"").decode()
