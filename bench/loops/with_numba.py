"""The programs of this folder as loops for Numba. Each takes its inputs, and then its outputs.

Like Kiln's, none changes its inputs, or allocates: what it needs besides comes last.
"""

import types
from collections.abc import Callable
from typing import Any

import numba
from numba import prange


def jacobi_2d(start: Any, final: Any, spare: Any, steps: int) -> None:
    n = len(start)
    u = start
    for t in range(steps):
        v = final if (steps - t) % 2 else spare
        v[0], v[-1] = u[0], u[-1]
        for i in prange(1, n - 1):
            above, row, below, new = u[i - 1], u[i], u[i + 1], v[i]
            new[0], new[-1] = row[0], row[-1]
            for j in range(n - 2):
                new[j + 1] = 0.2 * (row[j + 1] + row[j] + row[j + 2] + below[j + 1] + above[j + 1])
        u = v


def heat_3d(start: Any, final: Any, spare: Any, steps: int) -> None:
    n = len(start)
    u = start
    final[:], spare[:] = start, start
    for t in range(steps):
        v = final if (steps - t) % 2 else spare
        for i in prange(1, n - 1):
            for j in range(1, n - 1):
                row, new = u[i, j], v[i, j]
                back, front, above, below = u[i - 1, j], u[i + 1, j], u[i, j - 1], u[i, j + 1]
                for k in range(n - 2):
                    here = row[k + 1]
                    new[k + 1] = (
                        0.125 * (front[k + 1] - 2 * here + back[k + 1])
                        + 0.125 * (below[k + 1] - 2 * here + above[k + 1])
                        + 0.125 * (row[k + 2] - 2 * here + row[k])
                        + here
                    )
        u = v


def fdtd_2d(ex0: Any, ey0: Any, hz0: Any, source: Any, ex: Any, ey: Any, hz: Any) -> None:
    m, n = ex.shape
    ex[:], ey[:], hz[:] = ex0, ey0, hz0
    for t in range(len(source)):
        ey[0] = source[t]
        for i in prange(m):
            x, y, z, above = ex[i], ey[i], hz[i], hz[i - 1]
            for j in range(n if i > 0 else 0):
                y[j] -= 0.5 * (z[j] - above[j])
            for j in range(n - 1):
                x[j + 1] -= 0.5 * (z[j + 1] - z[j])
        for i in prange(m - 1):
            x, y, z, below = ex[i], ey[i], hz[i], ey[i + 1]
            for j in range(n - 1):
                z[j] -= 0.7 * (x[j + 1] - x[j] + below[j] - y[j])


def floyd_warshall(edges: Any, paths: Any) -> None:
    n = len(edges)
    paths[:] = edges
    for k in range(n):
        pivot = paths[k].copy()
        for i in prange(n):
            row = paths[i]
            to_pivot = row[k]
            for j in range(n):
                row[j] = min(row[j], numba.int32(to_pivot + pivot[j]))


def mandelbrot(real: Any, imaginary: Any, counts: Any, steps: int) -> None:
    for i in prange(len(imaginary)):
        for j in range(len(real)):
            x, y, n = 0.0, 0.0, 0
            while n < steps and x * x + y * y <= 4:
                x, y, n = x * x - y * y + real[j], 2 * x * y + imaginary[i], n + 1
            counts[i, j] = n


def compiled(name: str, parallel: bool) -> Callable[..., None]:
    # Numba's cache goes by a function's name, and not by its options.
    function = types.FunctionType(globals()[name].__code__, globals())
    function.__qualname__ = f"{name}_{parallel}"
    result: Callable[..., None] = numba.njit(function, parallel=parallel, cache=True)
    return result
