"""Python exits while a daemon thread is in Kiln."""

import subprocess
import sys

import pytest

from support import MATMUL

SCRIPT = """
import ctypes
# Handlers run in reverse order, so this pause comes after the destructors of all that Kiln loads.
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(500_000), None)

import threading, time, kiln, numpy
program, x = kiln.parse({text!r}), numpy.ones((128, 128), numpy.float32)
X, i = kiln.input("X", kiln.f32, [3]), kiln.Index("i", 3)
off, started = kiln.CacheOptions(mode="off"), threading.Event()

def dawdle(result, sleep=time.sleep):
    sleep(0.01)
    return result

class SlowArray:
    __dlpack__ = x.__dlpack__
    def __dlpack_device__(self):
        return dawdle((1, 0))

class SlowPath:
    def __fspath__(self):
        return dawdle("p.kiln")

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)

def work():
    while True:
        {work}
        started.set()

# Exit takes a while in Python too.
time.dawdler = SlowExit()
kernel = kiln.compile(program)
thread = threading.Thread(target=work, daemon=True)
thread.start()
while thread.is_alive() and not started.wait(0.1):
    pass
time.sleep(0.02)
"""


@pytest.mark.parametrize(
    "work",
    [
        "kernel(x, x)",
        "kernel(SlowArray(), x)",
        "kiln.parse(str(program), SlowPath())",
        "kiln.elementwise('slow', [X], dawdle)",
        "kiln.reduce(i, [X[i]], [0.0], lambda p, q: dawdle([p[0] + q[0]]))",
        "kiln.compile(kiln.Program([X], [kiln.softmax(X)]), cache=off)",
        "kiln.explain(program, target='sm_80', device='cuda', measure=False, cache=off).assembly()",
        "kiln.tune(program, inputs=[x, x], retune=True, progress=lambda state: started.set())",
    ],
)
def test_python_exits_cleanly(work):
    script = SCRIPT.format(text=MATMUL, work=work)
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=600)
    assert (ended.returncode, ended.stderr) == (0, b"")
