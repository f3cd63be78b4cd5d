"""What SmolLM2 costs before its first token: time to compile or to load, and memory."""

import argparse
import ctypes
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import smollm2
from catalogue import call_of
from tables import Table

import kiln

ROUNDS = 3
FEW_LAYERS = 2
TIMES = Table(
    {"Program": -16, "Layers": 6, "Compiled, s": 11, "Loaded from the cache, s": 24, "Bound, s": 8}
)
MEMORY = Table({"Kernels": -27, "Weights, MB": 11, "Resident, MB": 12, "Ratio": 5})

T = TypeVar("T")


def in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """One that has compiled nothing yet, and has no freed memory to reuse."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def seconds_to_compile(layers: int, which: int, options: dict[str, Any]) -> tuple[float, bool]:
    """Also tells whether the code came from the cache."""
    program = smollm2.networks(layers)[which].program
    start = time.perf_counter()
    kernel = kiln.compile(program, **options)
    return time.perf_counter() - start, kernel.from_cache


def seconds_to_bind(layers: int, which: int, options: dict[str, Any]) -> float:
    network = smollm2.networks(layers)[which]
    kernel, arrays = kiln.compile(network.program, **options), network.weights.arrays()
    start = time.perf_counter()
    kernel.bind(*arrays.values())
    return time.perf_counter() - start


def resident_bytes() -> int:
    # Or glibc would keep the arguments that the caller has freed.
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def bytes_held(layers: int, options: dict[str, Any]) -> tuple[int, int]:
    """The weights' bytes, and the growth of the process once both kernels have run every case."""
    networks = smollm2.networks(layers)
    before = resident_bytes()
    arrays = networks[0].weights.arrays()
    kernels = [kiln.compile(n.program, **options).bind(*arrays.values()) for n in networks]
    weights = sum(array.nbytes for array in arrays.values())
    del arrays
    for network, kernel in zip(networks, kernels, strict=True):
        for case in network.cases():
            call_of(network, kernel, case)()
    del case
    return weights, resident_bytes() - before


def print_times(layers: int, which: int, options: dict[str, Any]) -> None:
    cold, warm = [], []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(ROUNDS):
            options = options | {"cache": f"{folder}/{number}.db"}
            cold.append(in_new_process(seconds_to_compile, layers, which, options)[0])
            seconds, from_cache = in_new_process(seconds_to_compile, layers, which, options)
            if not from_cache:
                raise SystemExit("SmolLM2 did not come from the cache")
            warm.append(seconds)
        binding = in_new_process(seconds_to_bind, layers, which, options)
    TIMES.print_line(
        smollm2.networks(1)[which].name,
        str(layers),
        f"{statistics.median(cold):.2f}",
        f"{statistics.median(warm):.3f}",
        f"{binding:.2f}",
    )


def run(arguments: argparse.Namespace) -> None:
    layers = arguments.layers or smollm2.LAYERS
    options = {"threads": arguments.threads, "target": arguments.target, "cache": arguments.cache}
    TIMES.print_heading()
    for which in 0, 1:
        for count in sorted({FEW_LAYERS, layers}):
            print_times(count, which, options)

    print()
    MEMORY.print_heading()
    # The peers' settings of malloc would keep the caller's own arrays resident once they are freed.
    os.environ.pop("GLIBC_TUNABLES", None)
    weights, held = in_new_process(bytes_held, layers, options)
    cells = f"{weights / 1e6:.0f}", f"{held / 1e6:.0f}", f"{held / weights:.2f}"
    MEMORY.print_line("SmolLM2 prompt and decoding", *cells)
