"""Nanoseconds for each random number on one thread, into an array that exists already."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from turns import Contender, take_turns

import kiln

COUNT = 1 << 18
ROUNDS = 15
TYPES = {kiln.f32: np.float32, kiln.f64: np.float64}


def kernel_call(draw: Callable[..., kiln.Tensor], dtype: kiln.DType, out: Any) -> Callable[[], Any]:
    seed = kiln.input("seed", kiln.u64, [])
    kernel = kiln.compile(kiln.Program([seed], [draw(COUNT, seed, type=dtype)]), threads=1)
    return partial(kernel, 1, out=out)


def main() -> None:
    torch.set_num_threads(1)
    generators = [np.random.Generator(kind(1)) for kind in (np.random.PCG64, np.random.Philox)]
    print("| Numbers | Kiln | NumPy, PCG64 | NumPy, Philox | PyTorch |\n|---|---|---|---|---|")
    for name, draw, in_numpy, in_torch in [
        ("Uniform", kiln.random_uniform, "random", "uniform_"),
        ("Normal", kiln.random_normal, "standard_normal", "normal_"),
    ]:
        for dtype, element in TYPES.items():
            out = np.empty(COUNT, element)
            calls: list[Callable[[], object]] = [
                kernel_call(draw, dtype, out),
                *(partial(getattr(each, in_numpy), dtype=element, out=out) for each in generators),
                getattr(torch.from_numpy(out), in_torch),
            ]
            contenders = [Contender(name, call, is_peer=False) for call in calls]
            take_turns(contenders, ROUNDS)
            times = [f"{np.median(each.seconds) * 1e9 / COUNT:.2f}" for each in contenders]
            print(f"| {name} `{dtype.name}` | {' | '.join(times)} |")


if __name__ == "__main__":
    main()
