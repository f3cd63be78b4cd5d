"""The rows of the suite: each program's sizes and its data."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

PROGRAMS = Path(__file__).resolve().parents[2] / "samples" / "programs"

Sizes = dict[str, int]


@dataclass(frozen=True)
class Row:
    name: str
    # The sizes that grow with --scale, each by this power of it, so that the work grows in step.
    growth: dict[str, float]
    # How far an answer may be from the reference, as a share of its norm; or for integers, the
    # share of them that may differ.
    tolerance: float = 1e-5
    # For an integer input that cannot take every value of its type: the size that it stays below.
    limits: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return (PROGRAMS / f"{self.name}.kiln").read_text()

    def sizes(self, scale: float = 1) -> Sizes:
        lines = " ".join(re.findall(r"^size (.*)", self.text, re.MULTILINE))
        return {
            name: grown(int(value), scale ** self.growth.get(name, 0))
            for name, value in re.findall(r"(\w+) = (\d+)", lines)
        }

    def inputs(self, sizes: Sizes) -> list[Any]:
        """Random arrays: floats between -1 and 1, and integers of any value."""
        random = np.random.default_rng(1)
        arrays = []
        for name, kind, bits, sides in re.findall(
            r"^input (\w+): (\D+)(\d+)\[(.*)\]", self.text, re.MULTILINE
        ):
            shape = [sizes.get(side) or int(side) for side in re.findall(r"\w+", sides)]
            array = aligned(shape, np.dtype(f"{kind}{int(bits) // 8}"))
            if kind == "f":
                array[...] = 2 * random.random(shape, array.dtype) - 1
            elif name in self.limits:
                array[...] = random.integers(sizes[self.limits[name]], size=shape)
            else:
                array[...] = np.frombuffer(random.bytes(array.nbytes), array.dtype).reshape(shape)
            arrays.append(array)
        return arrays


def aligned(shape: Sequence[int], dtype: Any) -> Any:
    """An array that starts on a cache line, as PyTorch's and JAX's own do."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def grown(size: int, factor: float) -> int:
    """A size that was a multiple of 64 stays one."""
    unit = math.gcd(size, 64)
    return max(1, round(size * factor / unit)) * unit


CUBE = {"M": 1 / 3, "K": 1 / 3, "N": 1 / 3}

CORE = [
    Row("matmul", CUBE),
    Row("matmul_odd", CUBE),
    Row("matmul_batch", {"Batch": 1}),
    Row("conv", {"Batch": 1}),
    Row("linear_gelu", {"M": 1}),
    Row("attention", {"T": 1 / 2}),
    Row("attention_softcap", {"T": 1 / 2}),
    Row("nearest", {"N": 1}, tolerance=1e-3),
    Row("nbody", {"N": 1 / 2}),
    Row("gemv", {"M": 1}),
    Row("gemv_int8", {"M": 1}),
    Row("cos_cos", {"N": 1}),
    Row("softmax", {"M": 1}),
    Row("add_layernorm", {"M": 1}),
    Row("harris", {"H": 1 / 2, "W": 1 / 2}),
]

OTHER_KINDS = [
    Row("depthwise", {"Batch": 1}),
    Row("max_pool", {"Batch": 1}),
    Row("to_planes", {"H": 1 / 2, "W": 1 / 2}),
    Row("integral_image", {"H": 1 / 2, "W": 1 / 2}),
    Row("embedding_bag", {"Bags": 1}, limits={"ids": "V"}),
    Row("histogram", {"N": 1}, tolerance=0),
    Row("batch_norm", {"M": 1}),
    Row("matmul_int8", CUBE, tolerance=0),
]

ROWS = {row.name: row for row in CORE + OTHER_KINDS}
