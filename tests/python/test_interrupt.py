"""Signals during a search."""

import signal
import subprocess
import sys

import kiln

ENDLESS = """input x: f32[4]
index i < 4, j < 1000000, k < 1000000
s(i, j) = sum(k, sin(x(i) * j + k))
y(i) = sum(j, s(i, j))
output y"""
TWICE = "input x: f32[900]\nindex i < 900\ny(i) = 2 * x(i)\noutput y"


def run(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, timeout=600, check=False
    )


def test_ctrl_c_does_not_wait_for_a_kernel_that_takes_hours():
    ended = run(f"""if True:
        import os, signal, threading, kiln
        signal.signal(signal.SIGINT, signal.default_int_handler)
        program = kiln.parse({ENDLESS!r})
        threading.Timer(2, os.kill, (os.getpid(), signal.SIGINT)).start()
        kiln.tune(program, budget=1e6)
    """)
    assert ended.returncode == -signal.SIGINT and b"KeyboardInterrupt" in ended.stderr


def test_sigterm_leaves_the_best_so_far():
    ended = run(f"""if True:
        import signal, kiln
        terminate = lambda state: signal.raise_signal(signal.SIGTERM)
        kiln.tune(kiln.parse({TWICE!r}), budget=1e6, progress=terminate)
    """)
    assert ended.returncode == -signal.SIGTERM
    assert kiln.compile(kiln.parse(TWICE)).origin == "tuned"
