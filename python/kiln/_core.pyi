from collections.abc import Callable, Mapping, Sequence
import enum
import os
from typing import Any, overload

import numpy.typing

import kiln._protocols


# Written by scripts/python-stubs, from the signatures in python/core.
# Comparisons build expressions, and a function of scalars gives a scalar.
# mypy: disable-error-code="override, overload-overlap"

class DType(enum.Enum):
    """The type of a tensor's elements."""

    f64 = 0

    f32 = 1

    f16 = 2

    bf16 = 3

    i64 = 4

    i32 = 5

    i16 = 6

    u16 = 7

    i8 = 8

    u8 = 9

    boolean = 10

    u32 = 11

    u64 = 12

f64: DType = DType.f64

f32: DType = DType.f32

f16: DType = DType.f16

bf16: DType = DType.bf16

i64: DType = DType.i64

i32: DType = DType.i32

i16: DType = DType.i16

u16: DType = DType.u16

i8: DType = DType.i8

u8: DType = DType.u8

boolean: DType = DType.boolean

u32: DType = DType.u32

u64: DType = DType.u64

def size_of(type: DType) -> int:
    """The bytes that one element takes in memory."""

class Device:
    """
    A processor and its memory. Its name, such as 'cuda:0', serves as well.
    """

    @staticmethod
    def cpu() -> Device:
        """The host's processor."""

    @staticmethod
    def cuda(ordinal: int = 0) -> Device:
        """
        An NVIDIA GPU, by its number. If it is missing, whatever uses it raises an error.
        """

    @property
    def kind(self) -> str:
        """The kind of processor: 'cpu' or 'cuda'."""

    @property
    def ordinal(self) -> int:
        """The GPU's number, or 0 for the CPU."""

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def __str__(self) -> str: ...

    def __repr__(self) -> str: ...

    def __getstate__(self) -> str: ...

    def __setstate__(self, arg: str, /) -> None: ...

def synchronize(device: Device | str, stream: kiln._protocols.StreamLike | None = None) -> None:
    """
    Waits for the work on a stream, and raises the errors that it ran into.
    """

class Expr:
    """
    A symbolic scalar, which may depend on sizes, indices and elements of tensors.

    Arithmetic, bitwise and comparison operators follow NumPy, and give expressions. It has no value until a kernel runs, so choose with `where`, not with `if`.
    """

    def __neg__(self) -> Expr: ...

    def __invert__(self) -> Expr: ...

    def __abs__(self) -> Expr: ...

    def __add__(self, arg: Expr | float, /) -> Expr: ...

    def __radd__(self, arg: Expr | float, /) -> Expr: ...

    def __sub__(self, arg: Expr | float, /) -> Expr: ...

    def __rsub__(self, arg: Expr | float, /) -> Expr: ...

    def __mul__(self, arg: Expr | float, /) -> Expr: ...

    def __rmul__(self, arg: Expr | float, /) -> Expr: ...

    def __truediv__(self, arg: Expr | float, /) -> Expr: ...

    def __rtruediv__(self, arg: Expr | float, /) -> Expr: ...

    def __floordiv__(self, arg: Expr | float, /) -> Expr: ...

    def __rfloordiv__(self, arg: Expr | float, /) -> Expr: ...

    def __mod__(self, arg: Expr | float, /) -> Expr: ...

    def __rmod__(self, arg: Expr | float, /) -> Expr: ...

    def __lshift__(self, arg: Expr | float, /) -> Expr: ...

    def __rlshift__(self, arg: Expr | float, /) -> Expr: ...

    def __rshift__(self, arg: Expr | float, /) -> Expr: ...

    def __rrshift__(self, arg: Expr | float, /) -> Expr: ...

    def __and__(self, arg: Expr | float, /) -> Expr: ...

    def __rand__(self, arg: Expr | float, /) -> Expr: ...

    def __or__(self, arg: Expr | float, /) -> Expr: ...

    def __ror__(self, arg: Expr | float, /) -> Expr: ...

    def __xor__(self, arg: Expr | float, /) -> Expr: ...

    def __rxor__(self, arg: Expr | float, /) -> Expr: ...

    def __lt__(self, arg: Expr | float, /) -> Expr: ...

    def __le__(self, arg: Expr | float, /) -> Expr: ...

    def __gt__(self, arg: Expr | float, /) -> Expr: ...

    def __ge__(self, arg: Expr | float, /) -> Expr: ...

    def __eq__(self, arg: Expr | float, /) -> Expr: ...

    def __ne__(self, arg: Expr | float, /) -> Expr: ...

    def __rpow__(self, arg: Expr | float, /) -> Expr: ...

    def __pow__(self, arg: Expr | float, /) -> Expr: ...

    __array_ufunc__: None = None

    @property
    def type(self) -> DType:
        """The type that a tensor defined as this expression has."""

    def __repr__(self) -> str: ...

    def __bool__(self) -> bool: ...

class Tensor:
    """
    A symbolic tensor, which `Y[i, j] = ...` defines once. It holds no data.

    Operators apply to each element, with NumPy's broadcasting, and `@` is `matmul`.
    """

    @overload
    def __init__(self) -> None: ...

    @overload
    def __init__(self, name: str) -> None:
        """
        A tensor that is yet to be defined. Names need not differ: a `Program` adds `_2`, `_3` and so on.
        """

    def __neg__(self) -> Tensor: ...

    def __invert__(self) -> Tensor: ...

    def __abs__(self) -> Tensor: ...

    def __add__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __radd__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __sub__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rsub__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __mul__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rmul__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __truediv__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rtruediv__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __floordiv__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rfloordiv__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __mod__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rmod__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __lshift__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rlshift__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rshift__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rrshift__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __and__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rand__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __or__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __ror__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __xor__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rxor__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __lt__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __le__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __gt__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __ge__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __eq__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __ne__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __rpow__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __pow__(self, arg: Tensor | Expr | float, /) -> Tensor: ...

    def __matmul__(self, arg: Tensor, /) -> Tensor: ...

    __array_ufunc__: None = None

    @property
    def name(self) -> str:
        """The name by which schedules and errors refer to it."""

    def named(self, name: str) -> Tensor:
        """Renames this tensor, and returns it."""

    @property
    def type(self) -> DType:
        """The type of its elements. It must have been defined."""

    @property
    def rank(self) -> int:
        """The number of its dimensions. It must have been defined."""

    @property
    def shape(self) -> tuple[Expr, ...]:
        """
        The extent of each dimension, as an expression of sizes. It must have been defined.
        """

    def __repr__(self) -> str: ...

    def __bool__(self) -> bool: ...

    __iter__: None = None

    @overload
    def __getitem__(self, arg: Expr | int | tuple[Expr | int, ...], /) -> Expr: ...

    @overload
    def __getitem__(self, arg: kiln._protocols.Subscript | None, /) -> Tensor:
        """
        `X[i, j]`, with a position for each axis, reads one element. A subscript with a slice, `...` or `None` gives a tensor, as in NumPy.
        """

    def __setitem__(self, arg0: Expr | int | tuple[Expr | int, ...], arg1: Expr | float, /) -> None:
        """
        Defines the tensor. The subscript is distinct indices, whose extents become its shape.
        """

class Size(Expr):
    """
    A symbolic length, whose value is given when a program is compiled or called.

    Two sizes of the same name are the same size.
    """

    def __init__(self, name: str, declared: int | None = None) -> None:
        """
        `declared` is the value to tune with, and the one used when nothing else gives any.
        """

    @property
    def name(self) -> str:
        """The name by which `sizes=` refers to it."""

    def __repr__(self) -> str: ...

def require(fact: Expr | float) -> None:
    """
    Declares a fact about sizes, such as `T <= 512`, `D == H * 64` or `N % 4 == 0`.

    A call whose sizes break it is refused. The `Size` objects that it mentions keep it: operations on tensors use it from then on, and so does any `Program` that is then made with one of them.
    """

class Index(Expr):
    """A variable that runs from 0 to its extent, exclusive."""

    def __init__(self, name: str, extent: Expr | float) -> None:
        """`extent` is integer arithmetic on sizes. A negative extent is empty."""

    @property
    def name(self) -> str:
        """The name by which a schedule refers to it."""

    @property
    def extent(self) -> Expr:
        """How many values it takes."""

    def __repr__(self) -> str: ...

def input(name: str, type: DType, shape: Sequence[Expr | float]) -> Tensor:
    """
    Declares a tensor that each call passes. `shape` has integers, sizes or arithmetic on them.
    """

def constant_input(name: str, type: DType, shape: Sequence[Expr | float]) -> Tensor:
    """
    Declares an input that `Kernel.bind` takes once, such as weights, so that it is packed ahead of the calls.
    """

def scatter(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """
    A copy of `base` with `value` written at `position`, for all values of the indices that the two mention. Where several writes meet, one of them wins.
    """

def scatter_add(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """Like `scatter`, but each write adds to the element, as in a histogram."""

def scatter_max(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """Like `scatter`, but each element keeps its greatest value."""

def scatter_min(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """Like `scatter`, but each element keeps its least value."""

@overload
def where(arg0: Expr | float, arg1: Expr | float, arg2: Expr | float, /) -> Expr: ...

@overload
def where(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, arg2: Tensor | Expr | float, /) -> Tensor:
    """
    `where(c, a, b)` is `a` if `c` is true, else `b`. Only the chosen one is read.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def clamp(arg0: Expr | float, arg1: Expr | float, arg2: Expr | float, /) -> Expr: ...

@overload
def clamp(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, arg2: Tensor | Expr | float, /) -> Tensor:
    """
    `clamp(x, low, high)` is `min(max(x, low), high)`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def fma(arg0: Expr | float, arg1: Expr | float, arg2: Expr | float, /) -> Expr: ...

@overload
def fma(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, arg2: Tensor | Expr | float, /) -> Tensor:
    """
    `fma(a, b, c)` is `a * b + c`, rounded once.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def min(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def min(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    The lesser of two values, or NaN if either is. `amin` is the reduction.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def max(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def max(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    The greater of two values, or NaN if either is. `amax` is the reduction.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def logical_and(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def logical_and(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    Whether both are not 0. The second is read only if the first is not.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def logical_or(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def logical_or(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    Whether either is not 0. The second is read only if the first is 0.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def logical_not(arg: Expr | float, /) -> Expr: ...

@overload
def logical_not(arg: Tensor, /) -> Tensor:
    """
    Whether the argument is 0.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def abs(arg: Expr | float, /) -> Expr: ...

@overload
def abs(arg: Tensor, /) -> Tensor:
    """
    The absolute value.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def floor(arg: Expr | float, /) -> Expr: ...

@overload
def floor(arg: Tensor, /) -> Tensor:
    """
    The function `floor` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def ceil(arg: Expr | float, /) -> Expr: ...

@overload
def ceil(arg: Tensor, /) -> Tensor:
    """
    The function `ceil` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def round(arg: Expr | float, /) -> Expr: ...

@overload
def round(arg: Tensor, /) -> Tensor:
    """
    The nearest whole number. Halves go to even.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def trunc(arg: Expr | float, /) -> Expr: ...

@overload
def trunc(arg: Tensor, /) -> Tensor:
    """
    The function `trunc` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def sign(arg: Expr | float, /) -> Expr: ...

@overload
def sign(arg: Tensor, /) -> Tensor:
    """
    -1, 0 or 1, as the argument is negative, zero or positive. NaN for a NaN.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def copysign(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def copysign(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    The function `copysign` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def popcount(arg: Expr | float, /) -> Expr: ...

@overload
def popcount(arg: Tensor, /) -> Tensor:
    """
    The number of bits that are set in an integer, at its own type's width.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def isinf(arg: Expr | float, /) -> Expr: ...

@overload
def isinf(arg: Tensor, /) -> Tensor:
    """
    The function `isinf` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def sqrt(arg: Expr | float, /) -> Expr: ...

@overload
def sqrt(arg: Tensor, /) -> Tensor:
    """
    The function `sqrt` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def rsqrt(arg: Expr | float, /) -> Expr: ...

@overload
def rsqrt(arg: Tensor, /) -> Tensor:
    """
    The reciprocal square root, `1 / sqrt(x)`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def exp(arg: Expr | float, /) -> Expr: ...

@overload
def exp(arg: Tensor, /) -> Tensor:
    """
    The function `exp` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def exp2(arg: Expr | float, /) -> Expr: ...

@overload
def exp2(arg: Tensor, /) -> Tensor:
    """
    The function `exp2` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def expm1(arg: Expr | float, /) -> Expr: ...

@overload
def expm1(arg: Tensor, /) -> Tensor:
    """
    The function `expm1` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def log(arg: Expr | float, /) -> Expr: ...

@overload
def log(arg: Tensor, /) -> Tensor:
    """
    The function `log` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def log2(arg: Expr | float, /) -> Expr: ...

@overload
def log2(arg: Tensor, /) -> Tensor:
    """
    The function `log2` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def log1p(arg: Expr | float, /) -> Expr: ...

@overload
def log1p(arg: Tensor, /) -> Tensor:
    """
    The function `log1p` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def pow(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def pow(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    The function `pow` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def sin(arg: Expr | float, /) -> Expr: ...

@overload
def sin(arg: Tensor, /) -> Tensor:
    """
    The function `sin` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def cos(arg: Expr | float, /) -> Expr: ...

@overload
def cos(arg: Tensor, /) -> Tensor:
    """
    The function `cos` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def tanh(arg: Expr | float, /) -> Expr: ...

@overload
def tanh(arg: Tensor, /) -> Tensor:
    """
    The function `tanh` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def erf(arg: Expr | float, /) -> Expr: ...

@overload
def erf(arg: Tensor, /) -> Tensor:
    """
    The function `erf` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def atan2(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def atan2(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    The function `atan2` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def tan(arg: Expr | float, /) -> Expr: ...

@overload
def tan(arg: Tensor, /) -> Tensor:
    """
    The function `tan` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def asin(arg: Expr | float, /) -> Expr: ...

@overload
def asin(arg: Tensor, /) -> Tensor:
    """
    The function `asin` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def acos(arg: Expr | float, /) -> Expr: ...

@overload
def acos(arg: Tensor, /) -> Tensor:
    """
    The function `acos` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def atan(arg: Expr | float, /) -> Expr: ...

@overload
def atan(arg: Tensor, /) -> Tensor:
    """
    The function `atan` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def sinh(arg: Expr | float, /) -> Expr: ...

@overload
def sinh(arg: Tensor, /) -> Tensor:
    """
    The function `sinh` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def cosh(arg: Expr | float, /) -> Expr: ...

@overload
def cosh(arg: Tensor, /) -> Tensor:
    """
    The function `cosh` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def asinh(arg: Expr | float, /) -> Expr: ...

@overload
def asinh(arg: Tensor, /) -> Tensor:
    """
    The function `asinh` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def acosh(arg: Expr | float, /) -> Expr: ...

@overload
def acosh(arg: Tensor, /) -> Tensor:
    """
    The function `acosh` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def atanh(arg: Expr | float, /) -> Expr: ...

@overload
def atanh(arg: Tensor, /) -> Tensor:
    """
    The function `atanh` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def hypot(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def hypot(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor:
    """
    The function `hypot` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def cbrt(arg: Expr | float, /) -> Expr: ...

@overload
def cbrt(arg: Tensor, /) -> Tensor:
    """
    The function `cbrt` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def log10(arg: Expr | float, /) -> Expr: ...

@overload
def log10(arg: Tensor, /) -> Tensor:
    """
    The function `log10` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def erfc(arg: Expr | float, /) -> Expr: ...

@overload
def erfc(arg: Tensor, /) -> Tensor:
    """
    The function `erfc` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def lgamma(arg: Expr | float, /) -> Expr: ...

@overload
def lgamma(arg: Tensor, /) -> Tensor:
    """
    The function `lgamma` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def isnan(arg: Expr | float, /) -> Expr: ...

@overload
def isnan(arg: Tensor, /) -> Tensor:
    """
    The function `isnan` of C's `math.h`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def sigmoid(arg: Expr | float, /) -> Expr: ...

@overload
def sigmoid(arg: Tensor, /) -> Tensor:
    """
    The logistic function, `1 / (1 + exp(-x))`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def relu(arg: Expr | float, /) -> Expr: ...

@overload
def relu(arg: Tensor, /) -> Tensor:
    """
    The rectifier, `max(x, 0)`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def silu(arg: Expr | float, /) -> Expr: ...

@overload
def silu(arg: Tensor, /) -> Tensor:
    """
    The sigmoid linear unit, `x * sigmoid(x)`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def gelu(arg: Expr | float, /) -> Expr: ...

@overload
def gelu(arg: Tensor, /) -> Tensor:
    """
    The Gaussian error linear unit, `x * (1 + erf(x / sqrt(2))) / 2`.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def gelu_tanh(arg: Expr | float, /) -> Expr: ...

@overload
def gelu_tanh(arg: Tensor, /) -> Tensor:
    """
    The approximation of `gelu` by `tanh`, as in GPT-2.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def cast(arg0: DType, arg1: Expr | float, /) -> Expr: ...

@overload
def cast(arg0: DType, arg1: Tensor, /) -> Tensor:
    """
    `cast(type, x)` converts. From float to integer it truncates and saturates.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

@overload
def bitcast(arg0: DType, arg1: Expr | float, /) -> Expr: ...

@overload
def bitcast(arg0: DType, arg1: Tensor, /) -> Tensor:
    """
    `bitcast(type, x)` gives the bits of `x` as another type of the same width.

    On tensors it applies to each element, with NumPy's broadcasting.
    """

inf: float = float('inf')

pi: float = 3.141592653589793

def elementwise(name: str, operands: Sequence[Tensor | Expr | float], function: Callable[..., Expr | float]) -> Tensor:
    """
    `function` of the operands' elements, one argument each, after broadcasting.
    """

def max_over(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr:
    """`max_over(k, x)` is the greatest `x` over an index, or a list of them."""

def min_over(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr:
    """`min_over(k, x)` is the least `x` over an index, or a list of them."""

@overload
def sum(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def sum(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    The sum. `sum(k, x)` adds an expression over an index, or a list of them.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

@overload
def prod(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def prod(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    The product. `prod(k, x)` multiplies an expression over indices.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

@overload
def any(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def any(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    Whether any value is not 0. `any(k, x)` tests an expression over indices.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

@overload
def all(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def all(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    Whether no value is 0. `all(k, x)` tests an expression over indices.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

@overload
def argmax(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def argmax(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    The first position of the greatest value or of a NaN, or -1 if there is no value. `argmax(k, x)` searches an expression over indices.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

@overload
def argmin(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def argmin(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    The first position of the least value or of a NaN, or -1 if there is no value. `argmin(k, x)` searches an expression over indices.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

@overload
def sort(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def sort(x: Tensor, axis: int = -1) -> Tensor:
    """
    The elements of a tensor in rising order along `axis`. It is stable, and NaN comes last.

    `sort(j, x)` is the value of rank `j` of an expression, and `j` stays free. `sort([r, j], x)` binds `j`, and gives the value of rank `r`.
    """

@overload
def argsort(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def argsort(x: Tensor, axis: int = -1) -> Tensor:
    """
    The positions along `axis`, as `i64`, that sort a tensor. It is stable, and NaN comes last.

    `argsort(j, x)` and `argsort([r, j], x)` take an expression, as `sort` does.
    """

@overload
def cumsum(arg0: Index, arg1: Expr | float, /) -> Expr: ...

@overload
def cumsum(x: Tensor, axis: int = -1) -> Tensor:
    """
    The inclusive prefix sum of a tensor along `axis`.

    `cumsum(k, x)` is the sum of an expression from 0 up to and including `k`, which stays free.
    """

def reduce(over: Index | Sequence[Index], element: Sequence[Expr | float], initial: Sequence[Expr | float], combine: Callable[[tuple[Expr, ...], tuple[Expr, ...]], Sequence[Expr | float]]) -> tuple[Expr, ...]:
    """
    A reduction with your own combiner: `initial` combined with every `element`, in order.

    The state is a tuple. `combine(earlier, later)` is called once, to build the expressions that join two states. Elements are regrouped, for vectors and threads, only if Kiln proves it associative or it is marked with `associative`.
    """

def associative(combine: Callable[[tuple[Expr, ...], tuple[Expr, ...]], Sequence[Expr | float]]) -> Callable[[tuple[Expr, ...], tuple[Expr, ...]], Sequence[Expr | float]]:
    """
    `combine`, with the promise that it is associative, so that its elements may be regrouped. A reduction or a scan refuses it if sample values show otherwise.
    """

def scan(along: Index, element: Sequence[Expr | float], initial: Sequence[Expr | float], combine: Callable[[tuple[Expr, ...], tuple[Expr, ...]], Sequence[Expr | float]]) -> tuple[Expr, ...]:
    """Like `reduce`, from 0 up to and including `along`, which stays free."""

def reverse_scan(along: Index, element: Sequence[Expr | float], initial: Sequence[Expr | float], combine: Callable[[tuple[Expr, ...], tuple[Expr, ...]], Sequence[Expr | float]]) -> tuple[Expr, ...]:
    """Like `scan`, from the last element down to `along`."""

def matmul(a: Tensor, b: Tensor) -> Tensor:
    """
    The matrix product over the last two axes, broadcasting the others. An operand of rank 1 is a vector. `a @ b` is the same.
    """

def einsum(subscripts: str, /, *operands: Tensor) -> Tensor:
    """
    A contraction in Einstein's notation, such as `einsum('bhid,bhjd->bhij', Q, K)`.

    Operands are contracted two at a time from the left, so their order decides the cost.
    """

def arange(start: Expr | float, stop: Expr | float | None = None, step: int = 1) -> Tensor:
    """
    The integers from `start` up to but not including `stop`, as `i64`. `arange(stop)` starts from 0. The bounds are arithmetic on sizes.
    """

def full(shape: Expr | int | Sequence[Expr | int], value: Expr | float, type: DType | None = None) -> Tensor:
    """
    A tensor whose elements are all `value`, cast to `type` if that is given.
    """

def mean(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    The arithmetic mean.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

def amax(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    The greatest element. `max_over` is the form for an expression.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

def amin(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """
    The least element. `min_over` is the form for an expression.

    Of a tensor, it reduces `axis`: one, several, or by default all. With `keepdims` they stay, with extent 1.
    """

def var(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, ddof: int = 0) -> Tensor:
    """
    The variance over `axis`, by default over all. The divisor is the count less `ddof`.
    """

def top_k(x: Tensor, k: Expr | int, axis: int = -1) -> tuple[Tensor, Tensor]:
    """
    The `k` greatest elements along `axis`, in falling order, and their positions as `i64`. NaN is greatest, and of equal elements the first comes first.
    """

def searchsorted(sorted: Tensor, values: Tensor, side: str = 'left') -> Tensor:
    """
    For each of `values`, the position at which it would go into the last axis of `sorted`: before its equals if `side` is 'left', and after them if it is 'right'.
    """

def reshape(x: Tensor, shape: Expr | int | Sequence[Expr | int]) -> Tensor:
    """
    The same elements in another shape, in row-major order. One extent may be -1, to take what is left.
    """

@overload
def transpose(x: Tensor, axes: Sequence[int] | None = None) -> Tensor: ...

@overload
def transpose(x: Tensor, first: int, second: int) -> Tensor:
    """
    Reorders the axes of a tensor.

    As in NumPy, axis n of the result is axis `axes[n]` of `x`, and with no `axes` they are reversed. As in PyTorch, `first` and `second` are swapped.
    """

def broadcast_to(x: Tensor, shape: Expr | int | Sequence[Expr | int]) -> Tensor:
    """Repeats a tensor to fill `shape`, by NumPy's rules of broadcasting."""

def concat(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """
    Joins tensors end to end along `axis`. Their other extents must be equal.
    """

def pad(x: Tensor, widths: Expr | int | tuple[Expr | int, Expr | int] | Sequence[tuple[Expr | int, Expr | int]], mode: str = 'constant', value: Expr | float = 0) -> Tensor:
    """
    Adds a border to a tensor.

    `widths` has one `(before, after)` for each axis, or is one width for all sides. `mode` is 'constant' (with `value`), 'edge', 'reflect' or 'wrap'.
    """

def take(x: Tensor, positions: Tensor, axis: int = 0) -> Tensor:
    """
    Gathers the elements at `positions` along `axis`, which is replaced by the axes of `positions`. A position outside it, or below 0, is an error.
    """

def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """
    `exp(x)` over its sum along `axis`. The maximum is subtracted first, so that nothing overflows.
    """

def layer_norm(x: Tensor, *, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, axis: int | Sequence[int] = -1) -> Tensor:
    """
    `(x - mean) / sqrt(variance + eps) * weight + bias`, with the statistics taken over `axis`.
    """

def rms_norm(x: Tensor, *, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, axis: int | Sequence[int] = -1) -> Tensor:
    """
    `x / sqrt(mean(x * x) + eps) * weight + bias`, with the mean taken over `axis`.
    """

def conv2d(x: Tensor, filter: Tensor, *, stride: int | tuple[int, int] = 1, padding: int | tuple[int, int] = 0, dilation: int | tuple[int, int] = 1, groups: Expr | float = 1) -> Tensor:
    """
    A two-dimensional convolution, with the channels last. The filter is not flipped.

    `x` is [batch, height, width, channels], and `filter` is [height, width, channels / groups, filters]. `stride`, `padding` and `dilation` are one number or `(height, width)`.
    """

def max_pool2d(x: Tensor, window: int | tuple[int, int], stride: int | tuple[int, int] | None = None, padding: int | tuple[int, int] = 0) -> Tensor:
    """
    The maximum of each window. Padding never wins.

    `x` is [batch, height, width, channels]. The others are one number or `(height, width)`, and `stride` is `window` unless it is given.
    """

def avg_pool2d(x: Tensor, window: int | tuple[int, int], stride: int | tuple[int, int] | None = None, padding: int | tuple[int, int] = 0) -> Tensor:
    """
    The mean of each window. Padding counts as zeros.

    `x` is [batch, height, width, channels]. The others are one number or `(height, width)`, and `stride` is `window` unless it is given.
    """

def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, *, causal: bool = False, scale: Expr | float | None = None) -> Tensor:
    """
    Scaled dot-product attention.

    `q` is [..., queries, depth], `k` is [..., keys, depth] and `v` is [..., keys, width]. A float `mask` is added to the scores, and any other keeps those where it is not 0. With `causal`, the last query sees every key, and each query before it one fewer. `scale` is `1 / sqrt(depth)` unless it is given.
    """

def rotary_embedding(x: Tensor, *, base: float = 10000.0, interleaved: bool = False, positions: Tensor | None = None) -> Tensor:
    """
    The rotary position embedding (RoPE) of `x`, which is [..., tokens, depth].

    Each feature of the first half turns with one of the second, or with `interleaved` each even one with the next. `positions` are 0, 1, 2 and so on, unless they are given.
    """

def quantize(type: DType, x: Tensor, scale: Tensor | Expr | float, zero_point: Tensor | Expr | float = 0, *, group_size: int = 1) -> Tensor:
    """
    `round(x / scale) + zero_point`, saturated to an integer type.

    `group_size` neighbours along the last axis share one scale and zero point.
    """

def dequantize(x: Tensor, scale: Tensor | Expr | float, zero_point: Tensor | Expr | float = 0, *, group_size: int = 1) -> Tensor:
    """
    `(x - zero_point) * scale`, which undoes `quantize` but for its rounding.
    """

@overload
def random_bits(type: DType, seed: Expr | float, counter: Expr | float, stream: Expr | float = 0) -> Expr: ...

@overload
def random_bits(shape: Expr | int | Sequence[Expr | int], seed: Tensor | Expr | float, *, type: DType = DType.u32, stream: Tensor | Expr | float = 0) -> Tensor:
    """
    Random bits from Philox4x32-10, as `u32` or `u64`.

    With a type first, it is one number: a function of the integers `seed`, `counter` and `stream`, with the same bits on every device. With a shape first, it is a tensor, whose counters are its positions in row-major order.
    """

@overload
def random_uniform(type: DType, seed: Expr | float, counter: Expr | float, stream: Expr | float = 0) -> Expr: ...

@overload
def random_uniform(shape: Expr | int | Sequence[Expr | int], seed: Tensor | Expr | float, *, type: DType = DType.f32, stream: Tensor | Expr | float = 0) -> Tensor:
    """
    Random numbers, uniform in [0, 1), as `f32` or `f64`.

    With a type first, it is one number: a function of the integers `seed`, `counter` and `stream`, with the same bits on every device. With a shape first, it is a tensor, whose counters are its positions in row-major order.
    """

@overload
def random_normal(type: DType, seed: Expr | float, counter: Expr | float, stream: Expr | float = 0) -> Expr: ...

@overload
def random_normal(shape: Expr | int | Sequence[Expr | int], seed: Tensor | Expr | float, *, type: DType = DType.f32, stream: Tensor | Expr | float = 0) -> Tensor:
    """
    Standard normal random numbers, as `f32` or `f64`.

    With a type first, it is one number: a function of the integers `seed`, `counter` and `stream`, with the same bits on every device. With a shape first, it is a tensor, whose counters are its positions in row-major order.
    """

def dropout(x: Tensor, p: float, seed: Tensor | Expr | float, *, stream: Tensor | Expr | float = 0) -> Tensor:
    """
    Makes each element 0 with probability `p`, and scales the others by `1 / (1 - p)`.

    An element is kept where `random_uniform(x.shape, seed, stream=stream)` is at least `p`.
    """

@overload
def iterate(step: Index, initial: Tensor | Expr | float, body: Callable[[Tensor], Tensor | Expr | float]) -> Tensor: ...

@overload
def iterate(step: Index, initial: Sequence[Tensor | Expr | float], body: Callable[..., Sequence[Tensor | Expr | float]]) -> tuple[Tensor, ...]:
    """
    Repeats a step for each value of the index `step`, and gives the last value of the tensor that is carried, or a tuple of them if `initial` is a tuple.

    `body` builds the step. It takes the carried tensors, one argument each, and returns their next values, of the same shapes and types. It may use `step`, and call `until`. An initial value made of literals takes the type of its next value, and `body` is called again for that. A scalar stands for a tensor of rank 0.
    """

def until(condition: Tensor | Expr | float) -> None:
    """
    Ends the loop whose body calls this, after the step in which `condition` is true. It is a scalar with no free index, or a tensor of rank 0.
    """

class Parameter:
    """One input or output of a program."""

    @property
    def name(self) -> str:
        """The tensor's name, which is unique in its program."""

    @property
    def type(self) -> DType:
        """The type of its elements."""

    @property
    def rank(self) -> int:
        """The number of its dimensions."""

    @property
    def constant(self) -> bool:
        """For an input: whether it is bound once."""

    @property
    def in_place(self) -> int | None:
        """For an output in place: its input's position among the inputs."""

    def __repr__(self) -> str: ...

class Program:
    """An immutable graph of tensors, with its arguments in a fixed order."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], *, in_place: Sequence[tuple[Tensor, Tensor]] = ()) -> None:
        """
        `inputs` must hold every input that the outputs depend on. Each pair in `in_place` is an output, and the input whose storage it reuses.
        """

    @property
    def inputs(self) -> list[Parameter]:
        """The inputs, in the order in which a call passes them."""

    @property
    def outputs(self) -> list[Parameter]:
        """The outputs, in the order in which a call returns them."""

    @property
    def size_names(self) -> list[str]:
        """
        The sizes that the arguments depend on, in the order of their first use.
        """

    def __str__(self) -> str:
        """
        Text that `parse` turns into an equal program. It leaves out the values of large constants.
        """

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def __getstate__(self) -> object: ...

    def __setstate__(self, arg: object, /) -> None: ...

def constant(values: kiln._protocols.ArrayLike, name: str = 'Constant', *, type: DType | None = None) -> Tensor:
    """
    A tensor with the shape and a copy of the elements of an array on the host.

    It is none of a program's inputs: kernels take its values from the program. With `type`, they are rounded to it, and one that it cannot hold is an error.
    """

def constants_of(program: Program) -> dict[str, Any]:
    """
    Copies of the values of a program's constants, by name, as `parse` takes them.
    """

def parse(text: str, file: str | os.PathLike[str] = '<text>', *, constants: Mapping[str, kiln._protocols.ArrayLike] | None = None) -> Program:
    """
    Reads a program in the text form, as `str(program)` writes it. `file` is only the name that errors give. A `constant` statement without values takes a copy of the array of its name in `constants`.
    """

@overload
def grad(program: Program, *, inputs: Sequence[Tensor | str] | None = None, outputs: Sequence[Tensor | str] | None = None) -> Program: ...

@overload
def grad(loss: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
    """
    Differentiates in reverse mode.

    Of a program, it gives a program that takes all of the inputs, then a seed (the gradient of an output) for each of `outputs`, and computes the gradients of `inputs`. None means all that are floats.

    Of a tensor `loss`, it gives the gradients of the sum of its elements, as tensors.
    """

def value_and_grad(program: Program, *, inputs: Sequence[Tensor | str] | None = None, outputs: Sequence[Tensor | str] | None = None) -> Program:
    """
    Like `grad` of a program, but the result computes all of the outputs before the gradients.
    """

def forward_and_backward(program: Program, *, inputs: Sequence[Tensor | str] | None = None, outputs: Sequence[Tensor | str] | None = None) -> tuple[Program, Program]:
    """
    The forward and the backward pass of a program, as two programs.

    The first gives the outputs, then the tensors that it saves. The second takes some of the first's arguments, by name, then the seeds, and gives the gradients. The keywords are those of `grad`.
    """

class Choice:
    """
    A number in a schedule that is not a plain integer: `whole`, or what `one_of` gives.
    """

whole: Choice = ...

def one_of(*options: Choice | int) -> Choice:
    """
    A number in a schedule that the tuner chooses among `options`. Untuned, the first is used.
    """

class StageSchedule:
    """
    The directives for one stage, which `schedule[tensor]` gives.

    Each returns the stage, so they chain. An axis is an `Index`, its name or its position, and a number may be `one_of` several.
    """

    def block(self, axis: Index | str | int, /, *sizes: Choice | int) -> StageSchedule:
        """
        Cuts an axis into blocks for the caches. Further sizes cut each block again.
        """

    def tile(self, axis: Index | str | int, size: Choice | int) -> StageSchedule:
        """Keeps this many positions of an axis in registers at a time."""

    def order(self, *axes: Index | str | int) -> StageSchedule:
        """Nests the block loops, outermost first."""

    def parallel(self, *axes: Index | str | int) -> StageSchedule:
        """Shares the blocks of these axes among threads."""

    def serial(self) -> StageSchedule:
        """Runs the stage's loops on one thread."""

    def persistent(self) -> StageSchedule:
        """On a GPU, launches only as many thread blocks as run at once."""

    def transient(self) -> StageSchedule:
        """On a GPU, launches a thread block for each block of the stage."""

    def cluster(self, axis: Index | str | int, blocks: Choice | int) -> StageSchedule:
        """
        On a Hopper GPU, lets neighbouring blocks fetch their common operands once.
        """

    def vectorize(self, axis: Index | str | int) -> StageSchedule:
        """Lays vector lanes along an axis."""

    def scalar(self) -> StageSchedule:
        """Uses no vectors for this stage."""

    def unroll(self, axis: Index | str | int, count: Choice | int) -> StageSchedule:
        """Repeats the body of an axis's innermost loop."""

    def split(self, axis: Index | str | int, parts: Choice | int) -> StageSchedule:
        """
        Cuts a reduction into parts that are reduced in parallel and then merged.
        """

    def stage(self, tensor: Tensor | str, *, at: Index | str | int | None = None, level: int | None = None, along: Index | str | int | None = None) -> StageSchedule:
        """
        Copies what each block reads of a tensor into a packed buffer.

        `at` and `level` name the block loop in which the copy is made. `along` picks the reads that move with that axis.
        """

    def stage_once(self, tensor: Tensor | str, *, along: Index | str | int | None = None) -> StageSchedule:
        """Packs all of a tensor before the stage's loops."""

    def read_in_place(self, tensor: Tensor | str, *, along: Index | str | int | None = None) -> StageSchedule:
        """Reads a tensor without packing it."""

    def write_past_cache(self) -> StageSchedule:
        """
        Writes the results straight to memory, without reading the lines they replace.
        """

    def write_to_cache(self) -> StageSchedule:
        """
        Writes the results through the caches, where their next reader may find them.
        """

    def inlined(self) -> StageSchedule:
        """Computes this stage anew at each read."""

    def fuse_into(self, consumer: Tensor | str, *, at: Index | str | int | None = None, level: int | None = None) -> StageSchedule:
        """
        Computes this stage block by block, inside a consumer's loops.

        `at` names the axis of that block loop, and `level` which of its loops, counting from the outermost.
        """

    def in_memory(self) -> StageSchedule:
        """Computes all of this stage before any consumer starts."""

class Schedule:
    """How a program is computed. What it leaves open, the compiler fills in."""

    def __init__(self) -> None:
        """An empty schedule, which leaves everything to the compiler."""

    def __getitem__(self, arg: Tensor | str, /) -> StageSchedule:
        """The directives for a stage, given by its tensor or its name."""

    @property
    def empty(self) -> bool:
        """Whether it leaves everything open."""

    def __eq__(self, other: object | None) -> bool: ...

    def __str__(self) -> str: ...

    def __copy__(self) -> Schedule: ...

    def __getstate__(self) -> str: ...

    def __setstate__(self, arg: str, /) -> None: ...

    __hash__: None  # type: ignore[assignment]

def parse_schedule(text: str, file: str | os.PathLike[str] = '<schedule>') -> Schedule:
    """
    Reads a schedule in the text form, as `str(schedule)` writes it. `file` is only the name that errors give.
    """

class DeviceArray:
    """
    Dense memory on a device, which starts as zeros. Other libraries take it through DLPack.
    """

    def __init__(self, device: Device | str, type: DType, shape: Sequence[int], *, stream: kiln._protocols.StreamLike | None = None) -> None:
        """
        With `stream`, a GPU's memory is allocated and zeroed in its order, without waiting.
        """

    @staticmethod
    def copy_of(source: kiln._protocols.ArrayLike, device: Device | str) -> DeviceArray:
        """A dense copy of an array, which may be on any device."""

    @property
    def device(self) -> Device:
        """Where its memory is."""

    @property
    def type(self) -> DType:
        """The type of its elements."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each dimension."""

    @property
    def rank(self) -> int:
        """The number of its dimensions."""

    @property
    def element_count(self) -> int:
        """The number of its elements."""

    def __dlpack__(self, *, stream: Any = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __repr__(self) -> str: ...

class StoredArray:
    """What a file's header says of one array."""

    @property
    def name(self) -> str:
        """Its name in the archive. Empty in a .npy file."""

    @property
    def type(self) -> DType | None:
        """
        The type that `load_array` gives, or None if it would refuse the array.
        """

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each dimension."""

    def __repr__(self) -> str: ...

def copy(source: kiln._protocols.ArrayLike, destination: kiln._protocols.ArrayLike, *, stream: kiln._protocols.StreamLike | None = None) -> None:
    """
    Copies between arrays of one type and shape, on any devices, and waits until it is done.
    """

def load_array(path: str | os.PathLike[str], *, type: DType | None = None, name: str = '') -> numpy.typing.NDArray[Any]:
    """
    Reads an array from a .npy, .npz or .safetensors file, converted to `type` if that is given. A file with only one array needs no `name`.
    """

def list_arrays(path: str | os.PathLike[str]) -> list[StoredArray]:
    """
    The arrays in a file, in the file's order. It reads only their headers.
    """

def save_array(path: str | os.PathLike[str], array: kiln._protocols.ArrayLike) -> None:
    """Writes a whole .npy file, or leaves `path` as it was."""

class Kernel:
    """A compiled program, which many threads may call at once."""

    def __call__(self, *inputs: kiln._protocols.ArrayLike | float, out: kiln._protocols.Outputs | None = None, sizes: kiln._protocols.Sizes | None = None, threads: int = 0, stream: kiln._protocols.StreamLike | None = None, workspace: kiln._protocols.ArrayLike | None = None) -> Any:
        """
        Runs the kernel, and returns the output or a tuple of them.

        Args:
            inputs: Arrays in the program's order. A number serves for rank 0.
            out: Where to write. By default, new arrays of the first input's library.
            sizes: Values for the sizes that no shape gives.
            threads: Another thread count for this call.
            stream: On a GPU, the stream to queue the call on.
            workspace: Your own scratch memory, of at least `workspace_bytes`.
        """

    def bind(self, *inputs: kiln._protocols.ArrayLike | float) -> Kernel:
        """
        Takes the constant inputs, and returns a kernel whose calls omit them. That kernel keeps its own packed copy.
        """

    def output_shapes(self, *inputs: kiln._protocols.ArrayLike | float, sizes: kiln._protocols.Sizes | None = None) -> list[tuple[int, ...]]:
        """The shape that each output must have in a call with these inputs."""

    def workspace_bytes(self, *inputs: kiln._protocols.ArrayLike | float, out: kiln._protocols.Outputs | None = None, sizes: kiln._protocols.Sizes | None = None, threads: int = 0) -> int:
        """
        The bytes of scratch memory that a call with these arguments would use.
        """

    @property
    def program(self) -> Program:
        """The program that it was compiled from."""

    @property
    def device(self) -> Device:
        """Where it runs, and where its arguments must be."""

    @property
    def schedule(self) -> Schedule:
        """Its schedule, with every decision filled in."""

    @property
    def origin(self) -> str:
        """
        Where the schedule came from: 'default', 'tuned', 'nearest' or 'given'.
        """

    @property
    def from_cache(self) -> bool:
        """
        Whether the machine code was loaded from the cache, rather than compiled.
        """

    def __repr__(self) -> str: ...

class CacheOptions:
    """Which cache to use, and how."""

    def __init__(self, *, path: str | os.PathLike[str] = '', mode: str = 'read_write') -> None:
        """
        Without a `path`, the file is `$KILN_CACHE`, or else `kiln/cache.db` in the user's cache folder.
        """

    @property
    def path(self) -> str:
        """The cache's file, or '' for the default."""

    @property
    def mode(self) -> str:
        """
        How it is used: 'read_write', 'frozen' (only read), 'strict' (frozen, and a miss is an error) or 'off'.
        """

    def __getstate__(self) -> tuple[str, str]: ...

    def __setstate__(self, arg: tuple[str, str], /) -> None: ...

def compile(program: Program, device: Device | str = 'cpu', *, sizes: kiln._protocols.Sizes | None = None, typical_sizes: kiln._protocols.Sizes | None = None, schedule: Schedule | str | None = None, threads: int = 0, cache: CacheOptions | str | os.PathLike[str] | None = None, strided: Sequence[Tensor | str] = (), target: str = '', tf32: bool = False, fast_math: bool = False, max_variants: int = 16) -> Kernel:
    """
    Compiles a program into a kernel, or loads that from the cache.

    It never tunes: it uses the schedule that `tune` stored, or else a default one.

    Args:
        program: What to compute.
        device: 'cpu', 'cuda', 'cuda:N' or a `Device`.
        sizes: The sizes that are constants of the kernel. The others are read at each call.
        typical_sizes: What to schedule for, of the sizes that are read at each call.
        schedule: A `Schedule` or its text, which may be partial.
        threads: 0 is as many as the process may use.
        cache: A path or `CacheOptions`.
        strided: The arguments that are used without a copy when their rows are not adjacent.
        target: 'sse2', 'avx2', 'avx512', 'neon', or a GPU's, such as 'sm_80'. By default, the device's best.
        tf32: Lets a GPU round the operands of f32 products to TF32.
        fast_math: Allows fused multiply-adds anywhere, and division by reciprocals.
        max_variants: How many versions of its code, each for one class of run-time sizes, calls may compile. With 0, none does.
    """

class Explanation:
    """Why a kernel takes the time that it does. Print it for a summary."""

    class Verdict:
        """What limits a group's speed, and how near to that limit it runs."""

        @property
        def bound(self) -> str:
            """The limit: 'compute', 'memory' or 'overhead'."""

        @property
        def seconds(self) -> float:
            """The time of one call of this group alone."""

        @property
        def share(self) -> float:
            """
            The least time that the machine's peak rates allow, divided by `seconds`.
            """

        @property
        def advice(self) -> list[str]:
            """Sentences that say what would make it faster."""

    class Group:
        """A fused group: tensors that are computed together, block by block."""

        @property
        def name(self) -> str:
            """What the report calls it."""

        @property
        def tensors(self) -> list[str]:
            """The names of the tensors that it computes, stored or not."""

        @property
        def why_apart(self) -> str:
            """Why it is not fused into a group that reads it. Empty if none does."""

        @property
        def operations(self) -> float:
            """Its arithmetic operations, if each needed value is computed once."""

        @property
        def bytes(self) -> float:
            """The bytes that it reads and writes, if each element is moved once."""

        @property
        def intensity(self) -> float:
            """Its arithmetic intensity: `operations` divided by `bytes`."""

        @property
        def verdict(self) -> Explanation.Verdict | None:
            """What limits its speed, or None if it was not measured."""

        @property
        def count(self) -> int:
            """How many times it runs in a call. The other figures are for once."""

        def __repr__(self) -> str: ...

    class Part:
        """A part of a large program, which stands for all its equal steps."""

        @property
        def name(self) -> str:
            """The names of the results of its first step."""

        @property
        def count(self) -> int:
            """
            The number of its steps in a call, or 0 if it runs when the constants are bound.
            """

        @property
        def origin(self) -> str:
            """
            Where its schedule came from: 'default', 'tuned', 'nearest' or 'given'.
            """

        @property
        def seconds(self) -> float | None:
            """The time of one step, or None if it was not measured."""

        @property
        def share(self) -> float:
            """What all its steps take of the time of a call, from 0 to 1."""

        @property
        def groups(self) -> list[Explanation.Group]:
            """Its fused groups."""

        def __repr__(self) -> str: ...

    @property
    def groups(self) -> list[Explanation.Group]:
        """The fused groups, in the order in which they first run."""

    @property
    def parts(self) -> list[Explanation.Part]:
        """The parts of a large program. Empty for one kernel."""

    @property
    def seconds(self) -> float | None:
        """The median time of one call, or None if it was not measured."""

    @property
    def schedule(self) -> Schedule:
        """The schedule, with every decision filled in."""

    @property
    def origin(self) -> str:
        """
        Where the schedule came from: 'default', 'tuned', 'nearest' or 'given'.
        """

    @property
    def sizes(self) -> dict[str, int]:
        """The value of each size that the schedule was made for."""

    def loops(self) -> str:
        """The loops that the schedule produces."""

    def workspace_bytes(self) -> int | None:
        """
        The scratch memory of one call, unless this machine cannot run the target.
        """

    def resources(self) -> str:
        """
        For a GPU, each kernel's blocks, threads, registers, spills and shared memory.
        """

    def source(self) -> str:
        """The generated code: LLVM IR, or for a GPU CUDA C++."""

    def assembly(self) -> str:
        """The compiled code: assembly, or for a GPU PTX."""

    def to_json(self) -> str:
        """What `kiln explain --json` prints."""

    def to_html(self) -> str:
        """One self-contained page, with the roofline plot."""

    def __str__(self) -> str: ...

def explain(program: Program, device: Device | str = 'cpu', *, sizes: kiln._protocols.Sizes | None = None, typical_sizes: kiln._protocols.Sizes | None = None, schedule: Schedule | str | None = None, threads: int = 0, cache: CacheOptions | str | os.PathLike[str] | None = None, strided: Sequence[Tensor | str] = (), target: str = '', tf32: bool = False, fast_math: bool = False, max_variants: int = 16, measure: bool = True, inputs: Sequence[kiln._protocols.ArrayLike | float] | None = None) -> Explanation:
    """
    A roofline analysis of the kernel that `compile` gives for the same arguments.

    Args:
        measure: Whether to time the kernel and the machine, or only to count the work.
        inputs: All the inputs, as an example to time with. By default, random data.
    """

class TunePart:
    """A part of a large program, which stands for all its equal steps."""

    @property
    def name(self) -> str:
        """The names of the results of its first step."""

    @property
    def count(self) -> int:
        """
        The number of its steps in a call, or 0 if it runs when the constants are bound.
        """

    @property
    def trials(self) -> int:
        """Its trials, with those of earlier runs."""

    @property
    def default_seconds(self) -> float:
        """
        The time of one step with the default schedule, or 0 until that is known.
        """

    @property
    def best_seconds(self) -> float:
        """The time of one step with the best schedule."""

    def __repr__(self) -> str: ...

class TuneProgress:
    """
    The state of a search, which `tune` passes to `progress` after each trial.
    """

    @property
    def elapsed(self) -> float:
        """The seconds since the search began."""

    @property
    def trials(self) -> int:
        """The candidates tried so far, in earlier runs of this search too."""

    @property
    def default_seconds(self) -> float:
        """
        The time of a call with the default schedule, or 0 until that is known.
        """

    @property
    def best_seconds(self) -> float:
        """The time of a call with the best schedule so far."""

    @property
    def candidate(self) -> Schedule:
        """The schedule that this trial tried."""

    @property
    def parts(self) -> list[TunePart]:
        """The parts of a large program. Empty for a small one."""

    @property
    def part(self) -> int:
        """
        The place in `parts` of the one that this trial changed, or -1 if there are none.
        """

class TuneFault:
    """A candidate that crashed, hung or gave a wrong answer."""

    @property
    def schedule(self) -> Schedule:
        """The candidate's schedule."""

    @property
    def message(self) -> str:
        """What went wrong."""

class TuneResult:
    """The best schedule that a search found, and its figures."""

    @property
    def schedule(self) -> Schedule:
        """
        The best schedule. It is the default unless another was measurably faster.
        """

    @property
    def trials(self) -> int:
        """The candidates that were tried, in all runs of this search."""

    @property
    def default_seconds(self) -> float:
        """The time of a call with the default schedule."""

    @property
    def best_seconds(self) -> float:
        """The time of a call with `schedule`."""

    @property
    def from_cache(self) -> bool:
        """Whether the cache had the result, so that nothing was searched."""

    @property
    def faults(self) -> list[TuneFault]:
        """The candidates that failed. Each is a bug in Kiln."""

    @property
    def resumed_trials(self) -> int:
        """Those of `trials` that earlier runs had stored."""

    @property
    def parts(self) -> list[TunePart]:
        """
        The parts of a large program. Empty if the winner is that of one kernel.
        """

    def __repr__(self) -> str: ...

def tune(program: Program, device: Device | str = 'cpu', *, sizes: kiln._protocols.Sizes | None = None, typical_sizes: kiln._protocols.Sizes | None = None, schedule: Schedule | str | None = None, threads: int = 0, cache: CacheOptions | str | os.PathLike[str] | None = None, strided: Sequence[Tensor | str] = (), target: str = '', tf32: bool = False, fast_math: bool = False, max_variants: int = 16, budget: float = 10.0, inputs: Sequence[kiln._protocols.ArrayLike | float] | None = None, retune: bool = False, progress: Callable[[TuneProgress], bool | None] | None = None, cold_caches: bool = False, memory_limit: int = 0) -> TuneResult:
    """
    Searches for the fastest schedule, and stores it in the cache.

    `compile` finds it there when it is given the same values for the arguments that the two share. Ctrl-C ends the search, and is raised once the best so far is stored.

    Args:
        budget: How long to search, in seconds.
        inputs: All the inputs, as an example to time and check with. By default, random data.
        retune: Whether to time again what earlier runs have timed.
        progress: Called after each trial. It ends the search by returning False.
        cold_caches: Whether to empty the device's caches before each timed call.
        memory_limit: The bytes that a worker process may use. 0 is three quarters of the machine's.
    """

__version__: str
