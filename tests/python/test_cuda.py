"""Kernels on a GPU, which scripts/test-python simulates. Its streams run only when waited for."""

import ctypes

import numpy as np
import pytest

import kiln
from support import ADD, NO_CACHE, refused

GPU = kiln.Device.cuda()
VALUES = np.arange(8, dtype=np.float32)
LEGACY_STREAM = 1


@pytest.fixture(scope="module")
def add():
    return kiln.compile(kiln.parse(ADD), "cuda", cache=NO_CACHE)


def driver(name, *arguments):
    return getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)


class Stream:
    """A stream that does not synchronise with the default one."""

    def __init__(self):
        context, self.handle = ctypes.c_void_p(), ctypes.c_void_p()
        assert driver("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0) == 0
        assert driver("cuCtxSetCurrent", context) == 0
        assert driver("cuStreamCreate", ctypes.byref(self.handle), 1) == 0

    def __cuda_stream__(self):
        return 0, self.handle.value

    def idle(self):
        return driver("cuStreamQuery", self.handle) == 0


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
    x, stream, y = Producer(add, VALUES), Stream(), kiln.DeviceArray(GPU, kiln.f32, [8])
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


def test_the_cpu_refuses_a_stream():
    kernel = kiln.compile(kiln.parse(ADD))
    with refused("argument", "the call has a stream"):
        kernel(VALUES, VALUES, stream=64)
    with refused("argument", "the stream is a str"):
        kernel(VALUES, VALUES, stream="main")
