"""Living in a Python process: threads, signals, fork and pickle."""

import concurrent.futures
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import kiln
from support import ADD, MATMUL, refused

SIZES = {"M": 64, "K": 64, "N": 64}
HOUR = 3600


def test_progress_sees_each_trial_and_can_stop():
    seen = []

    def progress(state):
        seen.append(state)
        return None if len(seen) < 2 else False

    result = kiln.tune(kiln.parse(MATMUL), sizes=SIZES, budget=HOUR, progress=progress)
    assert len(seen) == 2 and 0 < seen[0].elapsed < seen[1].elapsed
    assert not seen[1].candidate.empty
    assert 0 < result.best_seconds <= result.default_seconds and result.faults == []


def test_an_exception_in_progress_keeps_the_best_so_far():
    program = kiln.parse(MATMUL)
    with pytest.raises(ZeroDivisionError):
        kiln.tune(program, sizes=SIZES, budget=HOUR, progress=lambda state: 1 / 0)
    assert kiln.compile(program, sizes=SIZES).origin == "tuned"


def test_ctrl_c_stops_tuning_and_keeps_the_best_so_far():
    # As a terminal does, it signals the whole group. The queue's put() runs no Python code, so it
    # is tune() that must notice.
    script = f"""if True:
        import os, queue, signal, threading, kiln
        signal.signal(signal.SIGINT, signal.default_int_handler)
        program, trials = kiln.parse({MATMUL!r}), queue.SimpleQueue()
        threading.Thread(target=lambda: trials.get() and os.killpg(0, signal.SIGINT)).start()
        kiln.tune(program, sizes={SIZES}, budget={HOUR}, progress=trials.put)
    """
    command = [sys.executable, "-c", script]
    ended = subprocess.run(command, capture_output=True, timeout=600, start_new_session=True)
    assert ended.returncode == -signal.SIGINT and b"KeyboardInterrupt" in ended.stderr
    stored = kiln.tune(kiln.parse(MATMUL), sizes=SIZES, budget=1e-6)
    assert stored.from_cache and 1 <= stored.trials < 10  # A whole search has hundreds.


def test_examples_give_the_sizes_and_a_second_search_is_spared():
    program, x = kiln.parse(ADD), np.ones(40, np.float32)
    assert not kiln.tune(program, inputs=[x, x], budget=0.2).from_cache
    assert kiln.tune(program, typical_sizes={"N": 40}, budget=0.2).from_cache
    assert not kiln.tune(program, inputs=[x, x], budget=0.2, retune=True).from_cache
    with refused("argument", "budget"):
        kiln.tune(program, inputs=[x, x], budget=0)


def test_the_command_shares_the_cache(tmp_path):
    file = tmp_path / "add.kiln"
    file.write_text(ADD)
    command = [sys.executable, "-m", "kiln", "tune", file, "--size", "N=40", "--budget", "0.2s"]
    assert json.loads(subprocess.check_output([*command, "--json"]))["trials"] >= 1
    assert kiln.compile(kiln.parse(ADD), sizes={"N": 40}).origin == "tuned"
    assert kiln.__version__ in subprocess.check_output([*command[:3], "--version"], text=True)


@pytest.mark.parametrize(
    "work",
    [
        "kernel(x, x, out=y)",
        "kiln.parse(MATMUL)",
        "kiln.parse_schedule(text)",
        "str(program)",
        "pickle.loads(pickled)",
        "kiln.Program([X], [Y])",
        "kiln.grad(Y, [X])",
    ],
)
def test_other_threads_run_during(work):
    program, X = kiln.parse(MATMUL), kiln.input("X", kiln.f32, [3])
    kernel, x = kiln.compile(program, threads=1), np.ones((256, 256), np.float32)
    names = {"y": kernel(x, x), "text": str(kernel.schedule), "pickled": pickle.dumps(program)}
    names |= {"Y": kiln.softmax(X)} | globals() | locals()
    code, running, ticks = compile(work, "<work>", "eval"), threading.Event(), []
    eval(code, names)  # The first time may import, which gives up the GIL too.
    thread = threading.Thread(target=lambda: (running.wait(), ticks.append(1)))
    thread.start()
    interval = sys.getswitchinterval()
    # Now the GIL changes hands only when it is given up.
    sys.setswitchinterval(HOUR)
    try:
        time.sleep(0.05)
        running.set()
        for _ in range(100_000):
            if not ticks:
                eval(code, names)
        assert ticks
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_many_threads_call_one_kernel():
    kernel = kiln.compile(kiln.parse(MATMUL))

    def right(n):
        x = np.full((n, n), n, np.float32)
        return all((kernel(x, x) == n**3).all() for _ in range(20))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(right, range(1, 40)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kernel_works_in_a_forked_child():
    kernel, x = kiln.compile(kiln.parse(MATMUL), threads=2), np.ones((256, 256), np.float32)
    kernel(x, x)
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if (kernel(x, x) == 256).all() else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def square(program, schedule, device, n):
    x = np.ones((2, n), np.float32)
    return kiln.compile(program, device, schedule=schedule)(x, x.T).tolist()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    program, schedule = kiln.parse(MATMUL), kiln.Schedule()
    schedule["Y"].tile("i", 2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(square, (program, schedule, kiln.Device.cpu(), 3)) == [[3, 3]] * 2
        with refused("argument", "must be cpu, cuda or cuda:N"):
            pool.apply(square, (program, schedule, "abacus", 3))


def test_values_pickle():
    program = kiln.parse(MATMUL)
    values = [program, kiln.compile(program).schedule, kiln.Schedule(), kiln.Device.cuda(1)]
    for value in [*values, kiln.bf16, kiln.ErrorCode.io]:
        assert pickle.loads(pickle.dumps(value)) == value
    cache = pickle.loads(pickle.dumps(kiln.CacheOptions(path="\udce9.db", mode="off")))
    assert (cache.path, cache.mode) == ("\udce9.db", "off")
