"""The main job, in the forms that are fixed."""

import numpy as np

import kiln
from support import MATMUL


def test_parse_tune_compile_call():
    program = kiln.parse(MATMUL)
    sizes = {"M": 16, "K": 24, "N": 32}
    assert kiln.tune(program, sizes=sizes, budget=0.3).trials >= 1
    kernel = kiln.compile(program, sizes=sizes)
    assert (kernel.origin, kernel.from_cache) == ("tuned", True)

    x = np.arange(16 * 24, dtype=np.float32).reshape(16, 24) % 7
    w = np.arange(24 * 32, dtype=np.float32).reshape(24, 32) % 5
    y = kernel(x, w)
    np.testing.assert_array_equal(y, x @ w, strict=True)
    assert kernel(-x, w, out=y) is y
    np.testing.assert_array_equal(y, -x @ w)
