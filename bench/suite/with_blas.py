"""The products that are one call of MKL, OpenBLAS or BLIS."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

ROW_MAJOR, PLAIN = 101, 111
ONE, ZERO = ctypes.c_float(1), ctypes.c_float(0)

# The prefix of each library's C interface, and how it is told its count of threads.
KINDS = [
    ("MKL", "cblas_", "MKL_Set_Num_Threads"),
    ("OpenBLAS", "scipy_cblas_", "scipy_openblas_set_num_threads"),
    ("BLIS", "cblas_", "bli_thread_set_num_threads"),
]

libraries: dict[str, tuple[ctypes.CDLL, str]] = {}


def start(threads: int, paths: list[str]) -> list[str]:
    """Gives the names of the libraries."""
    for path in paths:
        library = ctypes.CDLL(path)
        name, prefix, set_threads = next(kind for kind in KINDS if hasattr(library, kind[2]))
        library[set_threads](ctypes.c_int64(threads))
        libraries[name] = (library, prefix)
    return list(libraries)


def multiply(library: ctypes.CDLL, prefix: str, a: Any, b: Any, c: Any) -> Any:
    first, second, result = (ctypes.c_void_p(array.ctypes.data) for array in (a, b, c))
    m, k = a.shape
    if b.ndim == 1:
        library[prefix + "sgemv"](ROW_MAJOR, PLAIN, m, k, ONE, first, k, second, 1, ZERO, result, 1)
    else:
        n = b.shape[1]
        sgemm = library[prefix + "sgemm"]
        sgemm(ROW_MAJOR, PLAIN, PLAIN, m, n, k, ONE, first, k, second, n, ZERO, result, n)
    return c


def contenders(name: str, arrays: list[Any], output: Any) -> dict[str, Callable[[], Any]]:
    if name not in ("matmul", "matmul_odd", "gemv"):
        return {}
    a, b = arrays
    return {label: partial(multiply, *each, a, b, output) for label, each in libraries.items()}
