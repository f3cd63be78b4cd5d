"""What several test files share."""

import contextlib
from pathlib import Path

import pytest

import kiln

ROOT = Path(__file__).parents[2]
NO_CACHE = kiln.CacheOptions(mode="off")

MATMUL = """
size M, K, N
input X: f32[M, K]
input W: f32[K, N]
index i < M, j < N, k < K
Y(i, j) = sum(k, X(i, k) * W(k, j))
output Y
"""

ADD = """
size N
input a: f32[N]
input b: f32[N]
index i < N
c(i) = a(i) + b(i)
output c
"""


def copier(type, rank=1):
    """A program whose output Y is its input X."""
    extents = [kiln.Size(f"N{axis}") for axis in range(rank)]
    position = tuple(kiln.Index(f"i{axis}", extent) for axis, extent in enumerate(extents))
    X, Y = kiln.input("X", type, extents), kiln.Tensor("Y")
    Y[position] = X[position]
    return kiln.Program([X], [Y])


@contextlib.contextmanager
def refused(code, pattern):
    with pytest.raises(kiln.Error, match=pattern) as caught:
        yield caught
    assert caught.value.code == kiln.ErrorCode[code]
