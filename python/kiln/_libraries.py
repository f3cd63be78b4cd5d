"""What Kiln knows of each array library, beyond DLPack. No library is imported before the user's
code has passed one of its arrays.
"""

import math
import sys
from typing import Any

from kiln import _core
from kiln._core import Device, DType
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
    # Whether `objection` and `written` are to be called.
    tracks = False

    def objection(self, array: Any) -> str | None:
        """Why a kernel must not use the array's memory as it is."""
        return None

    def written(self, array: Any) -> None:
        """Hears that a kernel has changed the array."""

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

    def allocate(self, device: Device, type: DType, shape: tuple[int, ...]) -> Any:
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
        self.types: dict[DType, Any] = {}

    def type_of(self, type: DType) -> Any:
        if type not in self.types:
            if type is DType.bf16:
                try:
                    import ml_dtypes  # noqa: F401 (it registers the name)
                except ImportError:
                    raise Error(
                        ErrorCode.argument, "NumPy has no bf16 unless ml_dtypes is installed"
                    ) from None
            self.types[type] = self.numpy.dtype(_TYPE_NAMES[type])
        return self.types[type]

    def export(self, array: Any, stream: int) -> Export | str:
        # Neither the buffer protocol nor NumPy's DLPack has ml_dtypes' types.
        if array.dtype.name == "bfloat16":
            bits = self.numpy.asarray(array).view(self.numpy.uint16)
            return bits.__dlpack__(max_version=(1, 0)), DType.bf16
        return f"Kiln has no type for NumPy's {array.dtype}"

    def allocate(self, device: Device, type: DType, shape: tuple[int, ...]) -> Any:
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
    tracks = True

    def objection(self, array: Any) -> str | None:
        return "a kernel would ignore its mask: pass its filled()"


class PyTorch(Library):
    tracks = True

    def __init__(self) -> None:
        self.torch = sys.modules["torch"]
        self.types = {type: getattr(self.torch, name) for type, name in _TYPE_NAMES.items()}
        self.increment_version = self.torch.autograd.graph.increment_version

    def objection(self, array: Any) -> str | None:
        if array.requires_grad and self.torch.is_grad_enabled():
            return (
                "it requires a gradient, which a kernel does not record: "
                "use kiln.torch.Function, torch.no_grad() or detach()"
            )
        if array.is_neg():
            return "its negation is not yet in its memory: pass its resolve_neg()"
        return None

    def written(self, array: Any) -> None:
        # Autograd must notice if it has saved this tensor for a backward pass.
        self.increment_version(array)

    def export(self, array: Any, stream: int) -> Export | str:
        return super().export(array.detach(), stream)

    def allocate(self, device: Device, type: DType, shape: tuple[int, ...]) -> Any:
        return self.torch.empty(shape, dtype=self.types[type], device=str(device))


class Jax(Library):
    immutable = True

    def adopt(self, result: Any) -> Any:
        return sys.modules["jax"].numpy.from_dlpack(result)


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
        return Jax()
    package = sys.modules.get(packages[0])
    return ByFromDLPack(package) if hasattr(package, "from_dlpack") else Library()
