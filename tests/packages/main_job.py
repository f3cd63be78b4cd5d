"""Defines, tunes and calls a kernel. Prints "tuned" if it searched, or "reused" if it did not."""

import numpy as np

import kiln

program = kiln.parse("""
size N
input A: f32[N, N]
input B: f32[N, N]
index i < N, j < N, k < N
C(i, j) = relu(sum(k, A(i, k) * B(k, j)))
output C
""")
best = kiln.tune(program, sizes={"N": 48}, budget=2.0)
kernel = kiln.compile(program, sizes={"N": 48})

a, b = np.random.default_rng(0).integers(-4, 5, (2, 48, 48)).astype(np.float32)
np.testing.assert_array_equal(kernel(a, b), np.maximum(a @ b, 0))
assert best.trials > 0
print("reused" if best.from_cache and kernel.from_cache else "tuned")
