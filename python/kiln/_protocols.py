"""The types that signatures mention, and that are no class of Kiln's."""

from collections.abc import Mapping, Sequence
from types import EllipsisType
from typing import Any, Protocol, TypeAlias

from kiln._core import Expr


class SupportsDLPack(Protocol):
    @property
    def __dlpack__(self) -> Any: ...


class SupportsBuffer(Protocol):
    def __buffer__(self, flags: int, /) -> memoryview: ...


class SupportsStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...


class HasStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


ArrayLike: TypeAlias = SupportsDLPack | SupportsBuffer
Outputs: TypeAlias = ArrayLike | Sequence[ArrayLike]
StreamLike: TypeAlias = int | SupportsStream | HasStream
_NoPosition: TypeAlias = slice | EllipsisType | None
Subscript: TypeAlias = _NoPosition | tuple[_NoPosition | Expr | int, ...]
# The keys are names or Sizes. Mapping is invariant in them, so a union would refuse most dicts.
Sizes: TypeAlias = Mapping[Any, int]
