"""Times sort, argsort, top_k and searchsorted, untuned, against NumPy and PyTorch.

A case is OPERATION:TYPE:ROWSxLENGTH, and for top_k also :K. searchsorted looks ROWS values up in a
table of LENGTH. The data is random, and every contender allocates its results. The peers use their
default sorts, which are their fastest, and are not stable as Kiln's is.
"""

import argparse
import os
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from tables import Table
from turns import Contender, take_turns

import kiln

SHAPES = ["65536x16", "10000x100", "1000x1000", "20x50000", "1x1000000"]
CASES = [
    *(f"sort:{name}:{shape}" for name in ("f32", "f64") for shape in SHAPES),
    *(f"sort:{name}:{shape}" for name in ("i32", "i64") for shape in SHAPES[::2]),
    *(f"argsort:{name}:1000x1000" for name in ("f32", "f64")),
    *(f"top_k:f32:{shape}" for shape in ("1x50000:50", "64x50000:50", "4096x256:8")),
    "searchsorted:f32:100000x50000",
]
TYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}

Calls = dict[str, Callable[[], Any]]


def random_keys(name: str, *shape: int) -> Any:
    random = np.random.default_rng(0)
    if name.startswith("f"):
        return random.standard_normal(shape).astype(TYPES[name])
    highest = 2 ** (int(name[1:]) - 1)
    return random.integers(-highest, highest, shape).astype(TYPES[name])


def top_k_in_numpy(x: Any, k: int) -> tuple[Any, Any]:
    some = np.argpartition(x, -k)[:, -k:]
    values = np.take_along_axis(x, some, -1)
    order = np.argsort(values)[:, ::-1]
    return np.take_along_axis(values, order, -1), np.take_along_axis(some, order, -1)


def calls_of(case: str, threads: int) -> tuple[Calls, Callable[[Any], Any]]:
    """Returns a call for each contender, and what of its result must be the same for all."""
    operation, name, shape, *rest = case.split(":")
    rows, length = map(int, shape.split("x"))

    def in_kiln(function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
        inputs = [kiln.input(f"x{n}", getattr(kiln, name), x.shape) for n, x in enumerate(arrays)]
        results = function(*inputs)
        program = kiln.Program(inputs, list(results) if isinstance(results, tuple) else [results])
        kernel = kiln.compile(program, threads=threads, cache=kiln.CacheOptions(mode="off"))
        return lambda: kernel(*arrays)

    if operation == "searchsorted":
        table, values = np.sort(random_keys(name, length)), random_keys(name, rows)
        tensors = torch.from_numpy(table), torch.from_numpy(values)
        return {
            "Kiln": in_kiln(kiln.searchsorted, table, values),
            "NumPy": lambda: np.searchsorted(table, values),
            "PyTorch": lambda: torch.searchsorted(*tensors),
        }, np.asarray

    x = random_keys(name, rows, length)
    tensor = torch.from_numpy(x)

    # The peers may order equal keys otherwise, so positions are compared by their keys.
    def keys_at(positions: Any) -> Any:
        return np.take_along_axis(x, np.asarray(positions), -1)

    if operation == "top_k":
        k = int(rest[0])
        return {
            "Kiln": in_kiln(lambda keys: kiln.top_k(keys, k), x),
            "NumPy": lambda: top_k_in_numpy(x, k),
            "PyTorch": lambda: torch.topk(tensor, k),
        }, lambda result: [np.asarray(result[0]), keys_at(result[1])]
    if operation == "argsort":
        return {
            "Kiln": in_kiln(kiln.argsort, x),
            "NumPy": lambda: np.argsort(x),
            "PyTorch": lambda: torch.argsort(tensor),
        }, keys_at
    return {
        "Kiln": in_kiln(kiln.sort, x),
        "NumPy": lambda: np.sort(x),
        "PyTorch": lambda: torch.sort(tensor).values,
    }, np.asarray


def contest(case: str, options: argparse.Namespace) -> list[str]:
    calls, comparable = calls_of(case, options.threads)
    expected = comparable(calls["NumPy"]())
    for name, call in calls.items():
        if not np.array_equal(comparable(call()), expected):
            raise SystemExit(f"{name} gave another answer than NumPy for {case}")
    ours, *peers = (Contender(name, call, name != "Kiln") for name, call in calls.items())
    take_turns([ours, *peers], options.rounds)
    best = min(peers, key=lambda peer: peer.median)
    ratios = [theirs / own for theirs, own in zip(best.seconds, ours.seconds, strict=True)]
    return [
        *(f"{1e3 * contender.median:.3g}" for contender in (ours, *peers)),
        f"{statistics.median(ratios):.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser("bench/sorting/run", description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    print(
        f"Peers: NumPy {np.__version__}, which sorts on one thread, and PyTorch "
        f"{torch.__version__}. Kiln and PyTorch have {options.threads} threads.\n"
    )
    times = {f"{name}, ms": 11 for name in ("Kiln", "NumPy", "PyTorch")}
    table = Table({"Case": -30} | times | {"Speed over the faster": 21, "Rounds": 14})
    table.print_heading()
    for case in options.cases:
        table.print_line(case, *contest(case, options))


if __name__ == "__main__":
    main()
