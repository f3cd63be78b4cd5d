"""What Kiln knows of each array library, beyond DLPack. No library is imported before the user's
code has passed one of its arrays.
"""

import functools
import math
import sys
from typing import Any

from kiln import _core
from kiln._core import DType
from kiln._errors import Error, ErrorCode

# NumPy and PyTorch agree on these.
_TYPE_NAMES = {
    DType.f64: "float64",
    DType.f32: "float32",
    DType.f16: "float16",
    DType.bf16: "bfloat16",
    DType.i64: "int64",
    DType.u64: "uint64",
    DType.i32: "int32",
    DType.u32: "uint32",
    DType.i16: "int16",
    DType.u16: "uint16",
    DType.i8: "int8",
    DType.u8: "uint8",
    DType.boolean: "bool",
}

_DLPACK_GPUS = (2, 13)
_LEGACY_STREAM = 1

# A capsule, and the type of its elements if that is not the one that it names.
Export = tuple[object, DType | None]


class Library:
    """Any producer of DLPack. Its results are DeviceArrays.

    A subclass with `current_stream(ordinal)` has calls queued there, and not waited for.
    """

    # Whether its arrays never change, whatever DLPack says.
    immutable = False
    # Why none of its arrays can be used, if that is so.
    refusal = ""

    def export(self, array: Any, stream: int) -> Export | str:
        """The array, with its pending work ordered before `stream`'s; or why that cannot be."""
        if not hasattr(array, "__dlpack__"):
            return f"a {type(array).__name__} is not an array: it has no __dlpack__ and no buffer"
        try:
            on_gpu = array.__dlpack_device__()[0] in _DLPACK_GPUS
            options = {"stream": stream or _LEGACY_STREAM} if on_gpu else {}
            try:
                return array.__dlpack__(max_version=(1, 0), **options), None
            except TypeError:  # It is from before DLPack had versions.
                return array.__dlpack__(**options), None
        except (BufferError, RuntimeError, ValueError) as error:
            return f"DLPack cannot export it: {error}"

    def allocate(self, device: str, type: DType, shape: tuple[int, ...], stream: int) -> Any:
        """Memory for a result that work on `stream` will write."""
        return _core.DeviceArray(device, type, shape, stream=stream)

    def adopt(self, result: Any) -> Any:
        """What `allocate` gave, once it is written, as one of the library's arrays."""
        return result


class NumPy(Library):
    # NumPy aligns to 16 bytes, so three in four vector stores would straddle two cache lines. Below
    # this size, that costs less than setting it right.
    _ALIGN_FROM = 1 << 14
    _ALIGNMENT = 64

    def __init__(self) -> None:
        import numpy

        self.numpy = numpy
        self.types = {
            type: numpy.dtype(name) for type, name in _TYPE_NAMES.items() if type is not DType.bf16
        }

    def type_of(self, type: DType) -> Any:
        if type is not DType.bf16:
            return self.types[type]
        try:
            import ml_dtypes
        except ImportError:
            message = "NumPy has no bf16 unless ml_dtypes is installed"
            raise Error(ErrorCode.argument, message) from None
        return self.numpy.dtype(ml_dtypes.bfloat16)

    def export(self, array: Any, stream: int) -> Export | str:
        if not array.dtype.isnative:
            return "its byte order is not this machine's"
        # Neither the buffer protocol nor NumPy's DLPack has ml_dtypes' types.
        if array.dtype.name == "bfloat16":
            bits = self.numpy.asarray(array).view(self.numpy.uint16)
            return bits.__dlpack__(max_version=(1, 0)), DType.bf16
        return f"Kiln has no type for NumPy's {array.dtype}"

    def allocate(self, device: str, type: DType, shape: tuple[int, ...], stream: int) -> Any:
        dtype = self.type_of(type)
        size = math.prod(shape) * dtype.itemsize
        if size < self._ALIGN_FROM:
            return self.numpy.empty(shape, dtype)
        memory = self.numpy.empty(size + self._ALIGNMENT, self.numpy.uint8)
        start = -memory.__array_interface__["data"][0] % self._ALIGNMENT
        return self.numpy.ndarray(shape, dtype, memory, start)

    def from_bits(self, bits: Any, type: DType) -> Any:
        return self.numpy.asarray(bits).view(self.type_of(type))


class MaskedNumPy(NumPy):
    refusal = "a kernel would ignore its mask: pass its filled()"


class PyTorch(Library):
    """python/core/torch_tensors.cpp uses its attributes."""

    def __init__(self, tensor_class: Any) -> None:
        self.torch = torch = sys.modules["torch"]
        # Hashing an enum, or parsing a device's name, would slow each call.
        self.types = {type._name_: getattr(torch, name) for type, name in _TYPE_NAMES.items()}
        self.devices = functools.cache(torch.device)
        self.recording = torch.is_grad_enabled
        self.storage_class = torch.UntypedStorage
        self.forward_mode = torch.autograd.forward_ad
        # PyTorch is removing this tracer.
        self.jit_is_tracing = getattr(torch._C, "_is_tracing", lambda: False)
        # Unless one is true, or forward mode is on, `why_refused` has nothing to find.
        self.mode_checks = (
            torch._C._len_torch_dispatch_stack,
            torch._C._is_torch_function_mode_enabled,
            self.jit_is_tracing,
        )
        # The public function only wraps this one, and takes twice as long.
        increment = torch._C._increment_version
        takes_several = torch.__version__ >= "2.5"
        self.increment_versions = increment if takes_several else lambda one: increment(*one)
        if tensor_class.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            self.refusal = (
                f"a {tensor_class.__name__} has its own __torch_dispatch__, so its values need not "
                "be in its memory: pass a plain tensor, such as a DTensor's to_local()"
            )

    def why_refused(self, tensor: Any) -> str | None:
        """Why PyTorch would lose track of a kernel's work on the tensor, if it would."""
        core = self.torch._C
        # The modes that trace have keys. Any other only looks on, while real values are computed.
        keys = core._TorchDispatchModeKey.__members__.values()
        if (
            self.jit_is_tracing()
            or any(core._get_dispatch_mode(key) is not None for key in keys)
            or core._dispatch_tls_is_dispatch_key_included(core.DispatchKey.PreDispatch)
        ):
            return (
                "PyTorch is tracing, and its graph would leave the kernel out: use torch.compile, "
                "or make the call inside a torch.library.custom_op"
            )
        if self.forward_mode.unpack_dual(tensor).tangent is not None:
            return "it has a tangent, but Kiln has no forward mode: use reverse mode, or detach()"
        return None

    def current_stream(self, ordinal: int) -> int | None:
        cuda = self.torch.cuda
        return cuda.current_stream(ordinal).cuda_stream if cuda.is_initialized() else None

    def export(self, array: Any, stream: int) -> Export | str:
        if array.is_cuda and self.current_stream(array.device.index) != stream:
            # `__dlpack__` orders the current device's stream, whichever device the tensor is on.
            with self.torch.cuda.device(array.device):
                return super().export(array.detach(), stream)
        try:
            return self.torch.utils.dlpack.to_dlpack(array), None
        except (BufferError, RuntimeError) as error:
            return f"DLPack cannot export it: {error}"

    def allocate(self, device: str, type: DType, shape: tuple[int, ...], stream: int) -> Any:
        return self.torch.empty(shape, dtype=self.types[type._name_], device=self.devices(device))


class Jax(Library):
    immutable = True

    def export(self, array: Any, stream: int) -> Export | str:
        return "it was deleted or donated" if array.is_deleted() else super().export(array, stream)

    def adopt(self, result: Any) -> Any:
        jax = sys.modules["jax"]
        if _core.size_of(result.type) < 8:
            return jax.numpy.from_dlpack(result)
        # By default JAX would narrow it, and wrap an integer that does not fit.
        with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64(True):
            return jax.numpy.from_dlpack(result)


class JaxTracer(Jax):
    refusal = "it has no value while JAX traces: call the kernel through jax.pure_callback"


class ByFromDLPack(Library):
    """A library whose package has `from_dlpack`, as CuPy's does."""

    def __init__(self, package: Any) -> None:
        self.package = package

    def adopt(self, result: Any) -> Any:
        return self.package.from_dlpack(result)


class CuPy(ByFromDLPack):
    def current_stream(self, ordinal: int) -> Any:
        with self.package.cuda.Device(ordinal):
            return self.package.cuda.get_current_stream().ptr


def library_of(array_class: type) -> Library:
    ancestors = [f"{base.__module__}.{base.__name__}" for base in array_class.__mro__]
    packages = [name.partition(".")[0] for name in ancestors]
    if "torch.Tensor" in ancestors:
        return PyTorch(array_class)
    if "numpy.ma.MaskedArray" in ancestors:
        return MaskedNumPy()
    if "numpy" in packages:
        return NumPy()
    if "jax" in packages or "jaxlib" in packages:
        return JaxTracer() if issubclass(array_class, sys.modules["jax"].core.Tracer) else Jax()
    if "cupy.ndarray" in ancestors:
        return CuPy(sys.modules["cupy"])
    package = sys.modules.get(packages[0])
    return ByFromDLPack(package) if hasattr(package, "from_dlpack") else Library()
