from collections.abc import Callable, Sequence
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

def size_of(type: DType) -> int:
    """The bytes that one element takes in memory."""

class Device:
    """
    A processor and its memory. Its name, such as 'cuda:0', serves as well.
    """

    @staticmethod
    def cpu() -> Device: ...

    @staticmethod
    def cuda(ordinal: int = 0) -> Device: ...

    @property
    def kind(self) -> str: ...

    @property
    def ordinal(self) -> int: ...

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
    """A scalar that may depend on sizes, indices and elements of tensors."""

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
    """A tensor, which `Y[i, j] = ...` defines once. It holds no data."""

    @overload
    def __init__(self) -> None: ...

    @overload
    def __init__(self, name: str) -> None: ...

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
    def name(self) -> str: ...

    def named(self, name: str) -> Tensor:
        """Renames this tensor, and returns it."""

    @property
    def type(self) -> DType: ...

    @property
    def rank(self) -> int: ...

    @property
    def shape(self) -> tuple[Expr, ...]: ...

    def __repr__(self) -> str: ...

    def __bool__(self) -> bool: ...

    __iter__: None = None

    @overload
    def __getitem__(self, arg: Expr | int | tuple[Expr | int, ...], /) -> Expr: ...

    @overload
    def __getitem__(self, arg: kiln._protocols.Subscript | None, /) -> Tensor: ...

    def __setitem__(self, arg0: Expr | int | tuple[Expr | int, ...], arg1: Expr | float, /) -> None: ...

class Size(Expr):
    """A length that is given when a program is compiled or called."""

    def __init__(self, name: str, declared: int | None = None) -> None:
        """
        `declared` is the value to tune with, and the one used when nothing else gives any.
        """

    @property
    def name(self) -> str: ...

    def __repr__(self) -> str: ...

class Index(Expr):
    """A variable that runs from 0 to its extent, exclusive."""

    def __init__(self, name: str, extent: Expr | float) -> None: ...

    @property
    def name(self) -> str: ...

    @property
    def extent(self) -> Expr: ...

    def __repr__(self) -> str: ...

def input(name: str, type: DType, shape: Sequence[Expr | float]) -> Tensor:
    """An argument of each call."""

def constant_input(name: str, type: DType, shape: Sequence[Expr | float]) -> Tensor:
    """An input that is bound once, such as weights."""

def scatter(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """
    `base`, with `value` written at `position` for all values of their indices.
    """

def scatter_add(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """Like `scatter`, but it adds."""

def scatter_max(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """Like `scatter`, but it keeps the greater."""

def scatter_min(base: Tensor, position: Sequence[Expr | float], value: Expr | float) -> Tensor:
    """Like `scatter`, but it keeps the lesser."""

@overload
def where(arg0: Expr | float, arg1: Expr | float, arg2: Expr | float, /) -> Expr: ...

@overload
def where(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, arg2: Tensor | Expr | float, /) -> Tensor: ...

@overload
def clamp(arg0: Expr | float, arg1: Expr | float, arg2: Expr | float, /) -> Expr: ...

@overload
def clamp(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, arg2: Tensor | Expr | float, /) -> Tensor: ...

@overload
def fma(arg0: Expr | float, arg1: Expr | float, arg2: Expr | float, /) -> Expr: ...

@overload
def fma(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, arg2: Tensor | Expr | float, /) -> Tensor: ...

@overload
def min(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def min(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor: ...

@overload
def max(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def max(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor: ...

@overload
def logical_and(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def logical_and(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor: ...

@overload
def logical_or(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def logical_or(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor: ...

@overload
def logical_not(arg: Expr | float, /) -> Expr: ...

@overload
def logical_not(arg: Tensor, /) -> Tensor: ...

@overload
def abs(arg: Expr | float, /) -> Expr: ...

@overload
def abs(arg: Tensor, /) -> Tensor: ...

@overload
def floor(arg: Expr | float, /) -> Expr: ...

@overload
def floor(arg: Tensor, /) -> Tensor: ...

@overload
def ceil(arg: Expr | float, /) -> Expr: ...

@overload
def ceil(arg: Tensor, /) -> Tensor: ...

@overload
def round(arg: Expr | float, /) -> Expr: ...

@overload
def round(arg: Tensor, /) -> Tensor: ...

@overload
def sqrt(arg: Expr | float, /) -> Expr: ...

@overload
def sqrt(arg: Tensor, /) -> Tensor: ...

@overload
def rsqrt(arg: Expr | float, /) -> Expr: ...

@overload
def rsqrt(arg: Tensor, /) -> Tensor: ...

@overload
def exp(arg: Expr | float, /) -> Expr: ...

@overload
def exp(arg: Tensor, /) -> Tensor: ...

@overload
def exp2(arg: Expr | float, /) -> Expr: ...

@overload
def exp2(arg: Tensor, /) -> Tensor: ...

@overload
def expm1(arg: Expr | float, /) -> Expr: ...

@overload
def expm1(arg: Tensor, /) -> Tensor: ...

@overload
def log(arg: Expr | float, /) -> Expr: ...

@overload
def log(arg: Tensor, /) -> Tensor: ...

@overload
def log2(arg: Expr | float, /) -> Expr: ...

@overload
def log2(arg: Tensor, /) -> Tensor: ...

@overload
def log1p(arg: Expr | float, /) -> Expr: ...

@overload
def log1p(arg: Tensor, /) -> Tensor: ...

@overload
def pow(arg0: Expr | float, arg1: Expr | float, /) -> Expr: ...

@overload
def pow(arg0: Tensor | Expr | float, arg1: Tensor | Expr | float, /) -> Tensor: ...

@overload
def sin(arg: Expr | float, /) -> Expr: ...

@overload
def sin(arg: Tensor, /) -> Tensor: ...

@overload
def cos(arg: Expr | float, /) -> Expr: ...

@overload
def cos(arg: Tensor, /) -> Tensor: ...

@overload
def tanh(arg: Expr | float, /) -> Expr: ...

@overload
def tanh(arg: Tensor, /) -> Tensor: ...

@overload
def erf(arg: Expr | float, /) -> Expr: ...

@overload
def erf(arg: Tensor, /) -> Tensor: ...

@overload
def isnan(arg: Expr | float, /) -> Expr: ...

@overload
def isnan(arg: Tensor, /) -> Tensor: ...

@overload
def sigmoid(arg: Expr | float, /) -> Expr: ...

@overload
def sigmoid(arg: Tensor, /) -> Tensor: ...

@overload
def relu(arg: Expr | float, /) -> Expr: ...

@overload
def relu(arg: Tensor, /) -> Tensor: ...

@overload
def silu(arg: Expr | float, /) -> Expr: ...

@overload
def silu(arg: Tensor, /) -> Tensor: ...

@overload
def gelu(arg: Expr | float, /) -> Expr: ...

@overload
def gelu(arg: Tensor, /) -> Tensor: ...

@overload
def gelu_tanh(arg: Expr | float, /) -> Expr: ...

@overload
def gelu_tanh(arg: Tensor, /) -> Tensor: ...

@overload
def cast(arg0: DType, arg1: Expr | float, /) -> Expr: ...

@overload
def cast(arg0: DType, arg1: Tensor, /) -> Tensor: ...

inf: float = float('inf')

def elementwise(name: str, operands: Sequence[Tensor | Expr | float], function: Callable[..., Expr | float]) -> Tensor:
    """
    `function` of the operands' elements, one argument each, after broadcasting.
    """

@overload
def sum(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def sum(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

@overload
def prod(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def prod(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

def max_over(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

def min_over(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def any(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def any(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

@overload
def all(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def all(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

@overload
def argmax(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def argmax(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

@overload
def argmin(arg0: Index | Sequence[Index], arg1: Expr | float, /) -> Expr: ...

@overload
def argmin(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

@overload
def cumsum(arg0: Index, arg1: Expr | float, /) -> Expr: ...

@overload
def cumsum(x: Tensor, axis: int = -1) -> Tensor: ...

def reduce(over: Index | Sequence[Index], element: Sequence[Expr | float], initial: Sequence[Expr | float], combine: Callable[[tuple[Expr, ...], tuple[Expr, ...]], Sequence[Expr | float]]) -> tuple[Expr, ...]:
    """
    `initial` combined with every element, in order. `combine(earlier, later)` is called once. Elements are regrouped only if algebra proves it associative, or it is marked so.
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
    """Over the last two axes, broadcasting the others. `a @ b` is the same."""

def einsum(subscripts: str, /, *operands: Tensor) -> Tensor:
    """Such as `einsum('bhid,bhjd->bhij', Q, K)`."""

def mean(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

def amax(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

def amin(x: Tensor, axis: int | Sequence[int] | None = None, keepdims: bool = False) -> Tensor: ...

def var(x: Tensor, axis: int | Sequence[int] | None = None, *, keepdims: bool = False, ddof: int = 0) -> Tensor: ...

def reshape(x: Tensor, shape: Expr | int | Sequence[Expr | int]) -> Tensor:
    """One extent may be -1, to take what is left."""

@overload
def transpose(x: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """
    Axis n of the result is axis `axes[n]` of `x`. With none, they are reversed.
    """

@overload
def transpose(x: Tensor, first: int, second: int) -> Tensor:
    """Swaps two axes, as PyTorch's does."""

def broadcast_to(x: Tensor, shape: Expr | int | Sequence[Expr | int]) -> Tensor: ...

def concat(parts: Sequence[Tensor], axis: int = 0) -> Tensor: ...

def pad(x: Tensor, widths: Expr | int | tuple[Expr | int, Expr | int] | Sequence[tuple[Expr | int, Expr | int]], mode: str = 'constant', value: Expr | float = 0) -> Tensor:
    """
    One (before, after) for each axis, or one width for all sides. `mode` is constant, edge, reflect or wrap.
    """

def take(x: Tensor, positions: Tensor, axis: int = 0) -> Tensor:
    """The axis is replaced by those of `positions`."""

def softmax(x: Tensor, axis: int = -1) -> Tensor: ...

def layer_norm(x: Tensor, *, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, axis: int | Sequence[int] = -1) -> Tensor: ...

def rms_norm(x: Tensor, *, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, axis: int | Sequence[int] = -1) -> Tensor: ...

def conv2d(x: Tensor, filter: Tensor, *, stride: int | tuple[int, int] = 1, padding: int | tuple[int, int] = 0, dilation: int | tuple[int, int] = 1, groups: Expr | float = 1) -> Tensor:
    """
    `x` is [batch, height, width, channels], and `filter` is [height, width, channels / groups, filters].
    """

def max_pool2d(x: Tensor, window: int | tuple[int, int], stride: int | tuple[int, int] | None = None, padding: int | tuple[int, int] = 0) -> Tensor:
    """
    `x` is [batch, height, width, channels]. The stride is the window, unless it is given.
    """

def avg_pool2d(x: Tensor, window: int | tuple[int, int], stride: int | tuple[int, int] | None = None, padding: int | tuple[int, int] = 0) -> Tensor:
    """
    `x` is [batch, height, width, channels]. The stride is the window, unless it is given.
    """

def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, *, causal: bool = False, scale: Expr | float | None = None) -> Tensor:
    """
    `q` is [..., queries, depth], `k` is [..., keys, depth] and `v` is [..., keys, width].
    """

def rotary_embedding(x: Tensor, *, base: float = 10000.0, interleaved: bool = False, positions: Tensor | None = None) -> Tensor:
    """`x` is [..., tokens, depth]."""

def quantize(type: DType, x: Tensor, scale: Tensor | Expr | float, zero_point: Tensor | Expr | float = 0, *, group_size: int = 1) -> Tensor:
    """`round(x / scale) + zero_point`, saturated to an integer type."""

def dequantize(x: Tensor, scale: Tensor | Expr | float, zero_point: Tensor | Expr | float = 0, *, group_size: int = 1) -> Tensor:
    """`(x - zero_point) * scale`"""

class Parameter:
    """One input or output of a program."""

    @property
    def name(self) -> str: ...

    @property
    def type(self) -> DType: ...

    @property
    def rank(self) -> int: ...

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
        Each pair in `in_place` is an output, and the input whose storage it reuses.
        """

    @property
    def inputs(self) -> list[Parameter]: ...

    @property
    def outputs(self) -> list[Parameter]: ...

    @property
    def size_names(self) -> list[str]: ...

    def __str__(self) -> str:
        """Text that `parse` turns into an equal program."""

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def __getstate__(self) -> str: ...

    def __setstate__(self, arg: str, /) -> None: ...

def parse(text: str, file: str | os.PathLike[str] = '<text>') -> Program:
    """Reads the text form. `file` is only the name that errors give."""

@overload
def grad(program: Program, *, inputs: Sequence[Tensor | str] | None = None, outputs: Sequence[Tensor | str] | None = None) -> Program:
    """
    A program that takes all of the inputs, then a seed for each of `outputs`, and gives the gradients of `inputs`. None means all that are floats.
    """

@overload
def grad(loss: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The gradients of the sum of `loss`'s elements, as tensors."""

def value_and_grad(program: Program, *, inputs: Sequence[Tensor | str] | None = None, outputs: Sequence[Tensor | str] | None = None) -> Program:
    """Like `grad`, but it gives all of the outputs before the gradients."""

def forward_and_backward(program: Program, *, inputs: Sequence[Tensor | str] | None = None, outputs: Sequence[Tensor | str] | None = None) -> tuple[Program, Program]:
    """
    Two programs. The first gives the outputs, then the tensors that it saves. The second takes some of the first's arguments, by name, then the seeds, and gives the gradients.
    """

class Choice:
    """A number in a schedule that is not a plain integer."""

whole: Choice = ...

def one_of(*options: Choice | int) -> Choice:
    """Leaves the choice to the tuner. Untuned, the first is used."""

class StageSchedule:
    """What `schedule[tensor]` gives: the verbs for one stage."""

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
        """Shares no axis among threads."""

    def vectorize(self, axis: Index | str | int) -> StageSchedule:
        """Lays vector lanes along an axis."""

    def scalar(self) -> StageSchedule:
        """Lays vector lanes along no axis."""

    def unroll(self, axis: Index | str | int, count: Choice | int) -> StageSchedule:
        """Repeats the body of an axis's innermost loop."""

    def split(self, axis: Index | str | int, parts: Choice | int) -> StageSchedule:
        """Cuts a reduction into parts that are reduced apart and then merged."""

    def stage(self, tensor: Tensor | str, *, at: Index | str | int | None = None, level: int | None = None, along: Index | str | int | None = None) -> StageSchedule:
        """Copies what each block reads of a tensor into a packed buffer."""

    def stage_once(self, tensor: Tensor | str, *, along: Index | str | int | None = None) -> StageSchedule:
        """Copies all of a tensor before the stage's loops."""

    def read_in_place(self, tensor: Tensor | str, *, along: Index | str | int | None = None) -> StageSchedule:
        """Reads a tensor where it lies."""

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
        """Computes this stage block by block, inside a consumer's loops."""

    def in_memory(self) -> StageSchedule:
        """Computes all of this stage before any consumer starts."""

class Schedule:
    """How a program is computed. What it leaves open, the compiler fills in."""

    def __init__(self) -> None: ...

    def __getitem__(self, arg: Tensor | str, /) -> StageSchedule: ...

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
    """Reads what `str(schedule)` gives."""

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
    def device(self) -> Device: ...

    @property
    def type(self) -> DType: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def rank(self) -> int: ...

    @property
    def element_count(self) -> int: ...

    def __dlpack__(self, *, stream: Any = None, max_version: tuple[int, int] | None = None, dl_device: tuple[int, int] | None = None, copy: bool | None = None) -> Any: ...

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __repr__(self) -> str: ...

class StoredArray:
    """What a file's header says of one array."""

    @property
    def name(self) -> str:
        """Empty in a .npy file."""

    @property
    def type(self) -> DType | None:
        """None if `load_array` would refuse its type or rank."""

    @property
    def shape(self) -> tuple[int, ...]: ...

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
        Computes the output, or a tuple of them, into `out` or into new arrays of the first input's kind.
        """

    def bind(self, *inputs: kiln._protocols.ArrayLike | float) -> Kernel:
        """
        A kernel whose calls omit the constant inputs. It keeps its own packed copy of them.
        """

    def output_shapes(self, *inputs: kiln._protocols.ArrayLike | float, sizes: kiln._protocols.Sizes | None = None) -> list[tuple[int, ...]]:
        """The shape that each output must have in a call with these inputs."""

    def workspace_bytes(self, *inputs: kiln._protocols.ArrayLike | float, out: kiln._protocols.Outputs | None = None, sizes: kiln._protocols.Sizes | None = None, threads: int = 0) -> int:
        """The scratch memory that this call would use."""

    @property
    def program(self) -> Program: ...

    @property
    def device(self) -> Device: ...

    @property
    def schedule(self) -> Schedule:
        """The complete schedule."""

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
        """`mode` is read_write, frozen, strict or off."""

    @property
    def path(self) -> str: ...

    @property
    def mode(self) -> str: ...

    def __getstate__(self) -> tuple[str, str]: ...

    def __setstate__(self, arg: tuple[str, str], /) -> None: ...

def compile(program: Program, device: Device | str = 'cpu', *, sizes: kiln._protocols.Sizes | None = None, typical_sizes: kiln._protocols.Sizes | None = None, schedule: Schedule | str | None = None, threads: int = 0, cache: CacheOptions | str | os.PathLike[str] | None = None, strided: Sequence[Tensor | str] = (), target: str = '', tf32: bool = False, fast_math: bool = False) -> Kernel:
    """
    Never tunes: it uses the winner that `tune` left in the cache, or else a good default.
    """

class Explanation:
    """Why a kernel takes the time that it does. Print it for a summary."""

    class Verdict:
        """What bounds a group, and how near it comes."""

        @property
        def bound(self) -> str:
            """'compute', 'memory' or 'overhead'."""

        @property
        def seconds(self) -> float:
            """Of one call of this group alone."""

        @property
        def share(self) -> float:
            """The least time that the ceilings allow, over `seconds`."""

        @property
        def advice(self) -> list[str]:
            """What would help."""

    class Group:
        """Tensors that are computed together, block by block."""

        @property
        def name(self) -> str: ...

        @property
        def tensors(self) -> list[str]: ...

        @property
        def why_apart(self) -> str:
            """Why it is not part of a group that reads it."""

        @property
        def operations(self) -> float:
            """If each needed value is computed once."""

        @property
        def bytes(self) -> float:
            """If each element is moved once."""

        @property
        def intensity(self) -> float:
            """Operations a byte."""

        @property
        def verdict(self) -> Explanation.Verdict | None:
            """None if it was not measured."""

        def __repr__(self) -> str: ...

    @property
    def groups(self) -> list[Explanation.Group]:
        """In the order they run."""

    @property
    def seconds(self) -> float | None:
        """Of one call, or None if it was not measured."""

    @property
    def schedule(self) -> Schedule:
        """The complete schedule."""

    @property
    def origin(self) -> str: ...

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
        """LLVM IR, or CUDA C++."""

    def assembly(self) -> str:
        """Assembly, or PTX."""

    def to_json(self) -> str:
        """What `kiln explain --json` prints."""

    def to_html(self) -> str:
        """One self-contained page, with the roofline plot."""

    def __str__(self) -> str: ...

def explain(program: Program, device: Device | str = 'cpu', *, sizes: kiln._protocols.Sizes | None = None, typical_sizes: kiln._protocols.Sizes | None = None, schedule: Schedule | str | None = None, threads: int = 0, cache: CacheOptions | str | os.PathLike[str] | None = None, strided: Sequence[Tensor | str] = (), target: str = '', tf32: bool = False, fast_math: bool = False, measure: bool = True, inputs: Sequence[kiln._protocols.ArrayLike | float] | None = None) -> Explanation:
    """
    Describes the kernel that `compile` gives for the same arguments.

    With `measure`, it times the kernel, on `inputs` or on random data.
    """

class TuneProgress:
    """A search so far. Times are in seconds."""

    @property
    def elapsed(self) -> float: ...

    @property
    def trials(self) -> int: ...

    @property
    def default_seconds(self) -> float: ...

    @property
    def best_seconds(self) -> float: ...

    @property
    def candidate(self) -> Schedule: ...

class TuneFault:
    """A candidate that crashed, hung or gave a wrong answer."""

    @property
    def schedule(self) -> Schedule: ...

    @property
    def message(self) -> str: ...

class TuneResult:
    """The winner of a search, and its figures."""

    @property
    def schedule(self) -> Schedule: ...

    @property
    def trials(self) -> int: ...

    @property
    def default_seconds(self) -> float: ...

    @property
    def best_seconds(self) -> float: ...

    @property
    def from_cache(self) -> bool: ...

    @property
    def faults(self) -> list[TuneFault]: ...

    @property
    def resumed_trials(self) -> int: ...

    def __repr__(self) -> str: ...

def tune(program: Program, device: Device | str = 'cpu', *, sizes: kiln._protocols.Sizes | None = None, typical_sizes: kiln._protocols.Sizes | None = None, schedule: Schedule | str | None = None, threads: int = 0, cache: CacheOptions | str | os.PathLike[str] | None = None, strided: Sequence[Tensor | str] = (), target: str = '', tf32: bool = False, fast_math: bool = False, budget: float = 10.0, inputs: Sequence[kiln._protocols.ArrayLike | float] | None = None, retune: bool = False, progress: Callable[[TuneProgress], bool | None] | None = None, cold_caches: bool = False, memory_limit: int = 0) -> TuneResult:
    """
    Searches for `budget` seconds, and leaves the winner in the cache.

    `progress` is called after each trial, and ends the search by returning False. Ctrl-C ends it too, and is raised once the best so far is stored.
    """

__version__: str
