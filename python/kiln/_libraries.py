"""What Kiln knows of each array library, beyond DLPack. No library is imported before the user's
code has passed one of its arrays.
"""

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
    DType.i32: "int32",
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
    """Any producer of DLPack. Its results are DeviceArrays."""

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

    def allocate(self, device: str, type: DType, shape: tuple[int, ...]) -> Any:
        """Memory for a result."""
        return _core.DeviceArray(device, type, shape)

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

    def allocate(self, device: str, type: DType, shape: tuple[int, ...]) -> Any:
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
    def __init__(self) -> None:
        self.torch = sys.modules["torch"]
        self.types = {type: getattr(self.torch, name) for type, name in _TYPE_NAMES.items()}
        # The public function only wraps this one, and takes twice as long.
        public = self.torch.autograd.graph.increment_version
        self.increment_version = getattr(self.torch._C, "_increment_version", public)
        self.recording = self.torch.is_grad_enabled

    def export(self, array: Any, stream: int) -> Export | str:
        return super().export(array.detach(), stream)

    def allocate(self, device: str, type: DType, shape: tuple[int, ...]) -> Any:
        return self.torch.empty(shape, dtype=self.types[type], device=device)


class Jax(Library):
    immutable = True

    def export(self, array: Any, stream: int) -> Export | str:
        return "it was deleted or donated" if array.is_deleted() else super().export(array, stream)

    def adopt(self, result: Any) -> Any:
        return sys.modules["jax"].numpy.from_dlpack(result)


class JaxTracer(Jax):
    refusal = "it has no value while JAX traces: call the kernel through jax.pure_callback"


class ByFromDLPack(Library):
    """A library whose package has `from_dlpack`, as CuPy's does."""

    def __init__(self, package: Any) -> None:
        self.package = package

    def adopt(self, result: Any) -> Any:
        return self.package.from_dlpack(result)


def library_of(array_class: type) -> Library:
    ancestors = [f"{base.__module__}.{base.__name__}" for base in array_class.__mro__]
    packages = [name.partition(".")[0] for name in ancestors]
    if "torch.Tensor" in ancestors:
        return PyTorch()
    if "numpy.ma.MaskedArray" in ancestors:
        return MaskedNumPy()
    if "numpy" in packages:
        return NumPy()
    if "jax" in packages or "jaxlib" in packages:
        return JaxTracer() if issubclass(array_class, sys.modules["jax"].core.Tracer) else Jax()
    package = sys.modules.get(packages[0])
    return ByFromDLPack(package) if hasattr(package, "from_dlpack") else Library()
