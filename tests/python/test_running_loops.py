"""Kernels with loops, as Python sees them."""

import signal
import subprocess
import sys

import numpy as np

import kiln

ENDLESS = """input A: i64[8]
index i < 8, t < 1000000000000
F = iterate(t, U = A) {
  next U(i) = U(7 - i) + 1
}
output F"""


def test_ctrl_c_ends_a_loop():
    script = f"""if True:
        import os, signal, threading, numpy, kiln
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kernel = kiln.compile(kiln.parse({ENDLESS!r}))
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        kernel(numpy.zeros(8, numpy.int64))
    """
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=600, check=False
    )
    assert ended.returncode == -signal.SIGINT and b"KeyboardInterrupt" in ended.stderr


def test_a_schedule_blocks_a_loop_by_its_handles():
    N = kiln.Size("N")
    A, t = kiln.input("A", kiln.f64, [N]), kiln.Index("t", 7)
    Final = kiln.iterate(t, A, lambda U: 0.5 * (kiln.pad(U, [(1, 0)])[:-1] + U))
    schedule = kiln.Schedule()
    schedule[Final].block(t, 3)
    kernel = kiln.compile(kiln.Program([A], [Final]), schedule=schedule)
    expected = start = np.arange(50.0) ** 2
    for _ in range(7):
        expected = 0.5 * (np.pad(expected, (1, 0))[:-1] + expected)
    np.testing.assert_array_equal(kernel(start), expected)
    assert ".block(t, 3)" in str(kernel.schedule)
