"""Kernels on a GPU, which scripts/test-python simulates. Its streams run only when waited for."""

import contextlib
import ctypes
import gc
import sys
import types

import numpy as np
import pytest

import kiln
from gpu import Stream, driver
from support import ADD, NO_CACHE, refused

GPU = kiln.Device.cuda()
VALUES = np.arange(8, dtype=np.float32)
LEGACY_STREAM = 1


@pytest.fixture(scope="module")
def add():
    return kiln.compile(kiln.parse(ADD), "cuda", cache=NO_CACHE)


class Producer:
    """Another library's array, with work that is pending on its own stream."""

    def __init__(self, add, values):
        self.own, self.asked = Stream(), []
        self.half = kiln.DeviceArray.copy_of(values / 2, GPU)
        self.memory = add(self.half, self.half, stream=self.own)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream, max_version):
        self.asked.append(stream)
        event = ctypes.c_void_p()
        assert driver("cuEventCreate", ctypes.byref(event), 0) == 0
        assert driver("cuEventRecord", event, self.own.handle) == 0
        assert driver("cuStreamWaitEvent", ctypes.c_void_p(stream), event, 0) == 0
        return self.memory.__dlpack__(stream=-1, max_version=max_version)


def on_host(array, stream=None):
    values = np.empty(8, np.float32)
    kiln.copy(array, values, stream=stream)
    return values.tolist()


def test_device_arrays(add):
    x = kiln.DeviceArray.copy_of(VALUES, GPU)
    y = add(x, x)
    assert (add.device, y.device, y.__dlpack_device__()) == (GPU, GPU, (2, 0))
    assert on_host(y) == list(2 * VALUES)
    assert on_host(add(x, y, out=kiln.DeviceArray("cuda:0", kiln.f32, [8]))) == list(3 * VALUES)
    with refused("argument", "input b is on cpu, but the kernel runs on cuda:0"):
        add(x, VALUES)


def test_a_named_stream_follows_the_producer_and_is_not_waited_for(add):
    stream, y = Stream(), kiln.DeviceArray(GPU, kiln.f32, [8])
    # The driver waits for every stream when it frees what earlier tests have dropped.
    gc.collect()
    kiln.synchronize(GPU)
    x = Producer(add, VALUES)
    assert not x.own.idle()
    add(x, x, out=y, stream=stream)
    assert x.asked == [stream.handle.value] * 2
    assert on_host(y, stream.handle.value) == list(2 * VALUES)


def test_without_a_stream_the_call_waits_for_foreign_arrays(add):
    x = Producer(add, VALUES)
    y = add(x, x)
    assert x.asked == [LEGACY_STREAM] * 2 and x.own.idle()
    assert on_host(y) == list(2 * VALUES)


def test_a_result_is_ordered_before_a_consumer_on_another_stream(add):
    x, first, second = kiln.DeviceArray.copy_of(VALUES, GPU), Stream(), Stream()
    y = add(x, x, stream=first)
    y.__dlpack__(stream=first.handle.value)
    assert not first.idle()
    y.__dlpack__(stream=second.handle.value)
    assert first.idle()
    z = add(x, y, stream=first)
    assert on_host(add(z, z, stream=second)) == list(6 * VALUES)


def test_numbers_and_late_errors():
    text = "input X: f32[8]\ninput at: i32[]\nindex i < 8\nY(i) = X(at())\noutput Y"
    kernel, x = kiln.compile(kiln.parse(text), GPU), kiln.DeviceArray.copy_of(VALUES, GPU)
    assert on_host(kernel(x, 3)) == [3] * 8
    with refused("out_of_bounds", "X"):
        kernel(x, 8)
        kiln.synchronize(GPU)


def scaler():
    text = "input s: f32[]\ninput X: f32[8]\nindex i < 8\nY(i) = s() * X(i)\noutput Y"
    return kiln.parse(text)


def test_numbers_and_results_wait_for_no_stream():
    scale, stream, other = kiln.compile(scaler(), GPU), Stream(), Stream()
    x, z = (kiln.DeviceArray.copy_of(VALUES, GPU) for _ in range(2))
    pending = scale(1, z, stream=other)
    # All are kept, since Kiln polls the streams when one is released, which moves the simulator on.
    results = [x]
    for factor in (2, 0.5, np.float32(3), np.array(4, np.float32)):
        results.append(scale(factor, results[-1], stream=stream))
    assert not stream.idle() and not other.idle()
    assert on_host(results[-1]) == list(12 * VALUES) and on_host(pending) == list(VALUES)


def test_a_number_is_bound_and_is_an_example():
    x = kiln.DeviceArray.copy_of(VALUES, GPU)
    constant = kiln.parse(str(scaler()).replace("input s", "input const s"))
    assert on_host(kiln.compile(constant, GPU).bind(3)(x)) == list(3 * VALUES)
    assert kiln.tune(scaler(), GPU, inputs=[2, x], progress=lambda state: False).trials >= 1


@pytest.fixture
def cupy(monkeypatch):
    """As much of CuPy as Kiln uses."""
    package, stream = types.ModuleType("cupy"), Stream()

    class ndarray:
        __module__ = "cupy"

        def __init__(self, memory):
            memory.__dlpack__(stream=stream.handle.value)
            self.memory = memory

        def __dlpack__(self, stream, max_version):
            return self.memory.__dlpack__(stream=stream, max_version=max_version)

        def __dlpack_device__(self):
            return self.memory.__dlpack_device__()

    package.from_dlpack, package.stream = ndarray, stream
    package.cuda = types.SimpleNamespace(
        Device=contextlib.nullcontext,
        get_current_stream=lambda: types.SimpleNamespace(ptr=stream.handle.value),
    )
    monkeypatch.setitem(sys.modules, "cupy", package)
    return package


def test_a_call_is_queued_on_cupy_s_stream(add, cupy):
    x = cupy.from_dlpack(kiln.DeviceArray.copy_of(VALUES, GPU))
    y = add(add(x, x), x)
    assert type(y) is type(x) and not cupy.stream.idle()
    assert on_host(y) == list(3 * VALUES)


def test_dlpack_copies_follow_the_last_use(add):
    x = kiln.DeviceArray.copy_of(VALUES, GPU)
    y = add(x, x, stream=Stream())
    assert np.from_dlpack(y, device="cpu").tolist() == list(2 * VALUES)
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(y, device="cpu", copy=False)


def test_the_cpu_refuses_a_stream():
    kernel = kiln.compile(kiln.parse(ADD))
    with refused("argument", "the call has a stream"):
        kernel(VALUES, VALUES, stream=64)
    with refused("argument", "the stream is a str"):
        kernel(VALUES, VALUES, stream="main")
