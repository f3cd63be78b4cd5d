"""kiln.torch.Function on the simulated GPU. test_torch_streams.py runs this.

PyTorch's CUDA runtime cannot start there, so this stands in for its allocator and its current
stream. To PyTorch the tensors are on the CPU, but it never reads them.
"""

import ctypes
import types

import numpy as np
import pytest
import torch

import kiln
import kiln.torch
from gpu import Stream
from support import NO_CACHE

pytestmark = pytest.mark.filterwarnings("ignore:CUDA initialization")

GPU = torch.device("cuda:0")
TO_DLPACK = torch.utils.dlpack.to_dlpack
# These functions would go straight to PyTorch's own runtime.
torch.Tensor.__dlpack_c_exchange_api__ = None


class Address(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p)]


def address_of(memory):
    """The first field of a DLManagedTensor."""
    get = ctypes.PYFUNCTYPE(ctypes.POINTER(Address), ctypes.py_object, ctypes.c_char_p)
    capsule = memory.__dlpack__(stream=-1)
    return get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor").contents.data


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda, is_cpu, device = True, False, GPU


class Runtime:
    """Like PyTorch's caching allocator, it hands out what it has before it asks the driver."""

    def __init__(self):
        self.stream, self.memory, self.taken, self.free = Stream(), {}, [], []

    def empty(self, shape, dtype, device):
        assert torch.device(device) == GPU
        type = {torch.float32: kiln.f32, torch.uint8: kiln.u8}[dtype]
        memory = self.free.pop(0) if self.free else kiln.DeviceArray(GPU, type, shape)
        assert (memory.type, memory.shape) == (type, shape)
        self.taken.append(memory)
        self.memory[address := address_of(memory)] = memory
        span = (ctypes.c_char * (memory.element_count * dtype.itemsize)).from_address(address)
        return torch.Tensor._make_subclass(
            GpuTensor, torch.frombuffer(span, dtype=dtype).view(shape)
        )

    def to_dlpack(self, tensor):
        memory = self.memory.get(tensor.data_ptr())
        return TO_DLPACK(tensor) if memory is None else memory.__dlpack__(stream=-1)

    def upload(self, values, tensor=None):
        tensor = self.empty(values.shape, torch.float32, GPU) if tensor is None else tensor
        kiln.copy(values, self.memory[tensor.data_ptr()])
        return tensor

    def download(self, tensor):
        kiln.synchronize(GPU, self.stream)
        return np.from_dlpack(self.memory[tensor.data_ptr()], device="cpu")


@pytest.fixture
def runtime(monkeypatch):
    runtime = Runtime()
    current = types.SimpleNamespace(cuda_stream=runtime.stream.handle.value)
    monkeypatch.setattr(torch, "empty", runtime.empty)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: current)
    monkeypatch.setattr(torch.utils.dlpack, "to_dlpack", runtime.to_dlpack)
    return runtime


def test_forward_and_backward_are_queued_on_the_current_stream_and_captured(runtime):
    scale, X = kiln.input("scale", kiln.f32, []), kiln.input("X", kiln.f32, [48, 48])
    function = kiln.torch.Function(kiln.Program([scale, X], [scale * (X @ X @ X)]), cache=NO_CACHE)
    x = runtime.upload(np.ones((48, 48), np.float32)).requires_grad_()
    seed = runtime.upload(np.ones((48, 48), np.float32))

    def step():
        y = function(0.5, x)
        return y, torch.autograd.grad(y, x, seed)[0]

    runtime.taken.clear()
    step()
    assert not runtime.stream.idle()
    assert kiln.u8 in [memory.type for memory in runtime.taken], "no workspace was taken"
    kiln.synchronize(GPU, runtime.stream)

    runtime.free, runtime.taken = runtime.taken, []
    with runtime.stream.capture() as replay:
        y, gradient = step()
    runtime.upload(np.full((48, 48), 2, np.float32), x)
    assert replay() == 0
    assert (runtime.download(y) == 0.5 * 8 * 48**2).all()
    assert (runtime.download(gradient) == 0.5 * 3 * 4 * 48**2).all()


def test_a_scalar_on_the_cpu_goes_with_tensors_on_the_gpu(runtime):
    scale, X = kiln.input("scale", kiln.f32, []), kiln.input("X", kiln.f32, [4])
    function = kiln.torch.Function(kiln.Program([scale, X], [scale * X]), cache=NO_CACHE)
    y = function(torch.tensor(3.0), runtime.upload(np.arange(4, dtype=np.float32)))
    assert runtime.download(y).tolist() == [0, 3, 6, 9]
