"""What the benchmark needs to know of a model. Nothing here imports PyTorch."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kiln

Array = NDArray[Any]
Arrays = dict[str, Array]


class Weights:
    """A program's constant inputs, with random values that depend only on their names."""

    def __init__(self) -> None:
        self.tensors: list[kiln.Tensor] = []
        self.ranges: dict[str, tuple[tuple[int, ...], float, float]] = {}

    def add(self, name: str, shape: Sequence[int], spread: float, mean: float = 0) -> kiln.Tensor:
        """`name` is the key in PyTorch's state. Values are uniform, within `spread` of `mean`."""
        self.ranges[name] = tuple(shape), spread, mean
        self.tensors.append(kiln.constant_input(name.replace(".", "_"), kiln.f32, list(shape)))
        return self.tensors[-1]

    def arrays(self) -> Arrays:
        """New arrays, in the order of `tensors`."""
        arrays = {}
        for name, (shape, spread, mean) in self.ranges.items():
            array = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32)
            array *= 2 * spread
            array += mean - spread
            arrays[name] = array
        return arrays


@dataclass(frozen=True)
class Case:
    """A call to time. The first output of each contender is compared."""

    label: str
    # The program's inputs that are not weights, in its order.
    inputs: Arrays
    # The arguments of the PyTorch module, if they are others.
    peer_inputs: Arrays | None = None


@dataclass(frozen=True)
class Network:
    """One program of a model."""

    name: str
    program: kiln.Program
    weights: Weights
    cases: Callable[[], list[Case]]
    # Makes the torch.nn.Module from the weights' arrays. It returns a tensor or a tuple of them.
    module: Callable[[Arrays], Any]
    # For each of the module's arguments, the axes whose extents vary from case to case.
    varying_axes: dict[str, list[int]] = field(default_factory=dict)
    # The outputs that are in place: for each position among the outputs, the input's name.
    in_place: dict[int, str] = field(default_factory=dict)
    # Whether ONNX Runtime also gets the export after ONNX Script's fusions for transformers.
    is_fused: bool = False
