"""What a call costs from Python, by the time of tiny_add. Its argument is that program's file."""

import sys
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from turns import Contender, take_turns

import kiln

LENGTH = 16
ROUNDS = 15
# The clock and a lambda would each cost a good part of a call, so timeit's own loop makes them.
BATCH = 1000


def main() -> None:
    kernel = kiln.compile(kiln.parse(Path(sys.argv[1]).read_text()), sizes={"N": LENGTH})
    a, b, c = np.random.default_rng(0).standard_normal((3, LENGTH), np.float32)
    arrays: dict[str, Any] = {"a": a, "b": b, "c": c}
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    forms = [
        ("kernel(a, b, out=c)", "NumPy", arrays),
        ("kernel(a, b, out=c)", "PyTorch", tensors),
        ("kernel(a, b)", "NumPy", arrays),
        ("kernel(a, b)", "PyTorch", tensors),
        ("np.add(a, b, out=c)", "NumPy", arrays),
        ("torch.add(a, b, out=c)", "PyTorch", tensors),
        ("a + b", "PyTorch", tensors),
    ]
    contenders = []
    for statement, library, arguments in forms:
        names = {"kernel": kernel, "np": np, "torch": torch, **arguments}
        c[...] = 0
        np.testing.assert_array_equal(eval(statement, names), a + b)
        batch = partial(timeit.Timer(statement, globals=names).timeit, BATCH)
        contenders.append(Contender(f"Python, `{statement}` on {library}", batch, is_peer=False))

    take_turns(contenders, ROUNDS)
    # These rows go on with the table that call_overhead.cpp begins.
    for contender in contenders:
        least, median = np.percentile(contender.seconds, [0, 50]) * 1e9 / BATCH
        print(f"| {contender.name} | {median:.0f} | {least:.0f} |")


if __name__ == "__main__":
    main()
