"""The variants of a kernel with run-time sizes."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

import kiln
from support import refused

DOUBLE = kiln.parse("size N\ninput x: f32[N]\nindex i < N\ny(i) = 2 * x(i)\noutput y")


@pytest.mark.parametrize(("most", "compiled"), [(0, 0), (2, 2), (16, 3)])
def test_calls_compile_no_more_than_max_variants(most, compiled, cache_file):
    kernel = kiln.compile(DOUBLE, max_variants=most)
    for length in [3, 5000, 6000, 20000, 70000]:
        x = np.arange(length, dtype=np.float32)
        assert kernel.workspace_bytes(x) == 0
        assert (kernel(x) == 2 * x).all()
    with closing(sqlite3.connect(cache_file)) as cache:
        assert cache.execute("select count(*) from binaries").fetchone() == (1 + compiled,)


def test_max_variants_cannot_be_negative():
    with refused("argument", "max_variants is -1"):
        kiln.compile(DOUBLE, max_variants=-1)
