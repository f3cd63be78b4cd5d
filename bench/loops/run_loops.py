"""Times loops, untuned: stencils and others against Numba, and an LSTM against PyTorch."""

import argparse
import os
import statistics
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from tables import Table
from turns import Contender, take_turns

import kiln

# Each stencil at a size that a large third-level cache holds, and at one that it does not.
CASES = [
    "jacobi_2d:N=700,T=200",
    "jacobi_2d:N=2800,T=40",
    "heat_3d:N=70,T=100",
    "heat_3d:N=200,T=24",
    "fdtd_2d:M=400,N=500,T=100",
    "fdtd_2d:M=2000,N=2400,T=24",
    "floyd_warshall:N=700",
    "mandelbrot:N=1000,T=200",
    "lstm:T=100,B=32,D=256,H=256",
    "lstm:T=100,B=1,D=512,H=512",
]
RANDOM = np.random.default_rng(0)

Sizes = dict[str, int]
# What calls Kiln's kernel, and the peers by name.
Contest = tuple[Callable[[], object], dict[str, Callable[[], object]]]


def inputs_of(name: str, sizes: Sizes) -> list[Any]:
    n = sizes["N"]
    if name == "fdtd_2d":
        return [*RANDOM.random((3, sizes["M"], n)), RANDOM.random(sizes["T"])]
    if name == "floyd_warshall":
        return [RANDOM.integers(1, 1000, (n, n), np.int32)]
    if name == "mandelbrot":
        return [np.linspace(-2.25, 0.75, n), np.linspace(-1.25, 1.25, n)]
    return [RANDOM.random((n,) * (3 if name == "heat_3d" else 2))]


def against_numba(name: str, sizes: Sizes, kernel: kiln.Kernel, threads: int) -> Contest:
    import numba
    import with_numba

    numba.set_num_threads(threads)
    inputs = inputs_of(name, sizes)
    results = kernel(*inputs)
    ours = list(results) if isinstance(results, tuple) else [results]
    theirs = [np.empty_like(result) for result in ours]
    rest: list[Any] = [np.empty_like(ours[0])] if name in ("jacobi_2d", "heat_3d") else []
    rest += [sizes["T"]] if rest or name == "mandelbrot" else []
    peers: dict[str, Callable[[], object]] = {}
    for peer, parallel in {"Numba, parallel": True, "Numba, serial": False}.items():
        peers[peer] = partial(with_numba.compiled(name, parallel), *inputs, *theirs, *rest)
        peers[peer]()
        if not all(map(np.array_equal, ours, theirs)):
            raise SystemExit(f"Kiln and {peer} differ on {name}")
    return partial(kernel, *inputs, out=ours), peers


def against_pytorch(sizes: Sizes, kernel: kiln.Kernel, threads: int) -> Contest:
    import torch

    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    hidden = sizes["H"]
    layer = torch.nn.LSTM(sizes["D"], hidden).eval()
    x = torch.randn(sizes["T"], sizes["B"], sizes["D"])
    wx, wh, bias_x, bias_h = (weight.numpy() for weight in layer.parameters())
    bound = kernel.bind(
        wx.reshape(4, hidden, -1), wh.reshape(4, hidden, -1), (bias_x + bias_h).reshape(4, -1)
    )
    ours = bound(x.numpy())
    if not np.allclose(ours, layer(x)[0].numpy(), atol=1e-5):
        raise SystemExit("Kiln and PyTorch differ on lstm")
    return partial(bound, x.numpy(), out=ours), {"PyTorch": partial(layer, x)}


def time_case(case: str, options: argparse.Namespace, table: Table) -> None:
    name, _, given = case.partition(":")
    sizes = {size: int(value) for size, value in (each.split("=") for each in given.split(","))}
    program = kiln.parse(Path(__file__).with_name(f"{name}.kiln").read_text())
    cache = kiln.CacheOptions(mode="off")
    kernel = kiln.compile(program, sizes=sizes, threads=options.threads, cache=cache)
    if name == "lstm":
        call, calls = against_pytorch(sizes, kernel, options.threads)
    else:
        call, calls = against_numba(name, sizes, kernel, options.threads)
    ours = Contender("Kiln", call, is_peer=False)
    peers = [Contender(peer, function) for peer, function in calls.items()]
    take_turns([ours, *peers], options.rounds)

    fastest = min(peers, key=lambda peer: peer.median)
    ratios = [theirs / own for theirs, own in zip(fastest.seconds, ours.seconds, strict=True)]
    table.print_line(
        f"`{name}`",
        given.replace("=", " = ").replace(",", ", "),
        f"{1e3 * ours.median:.3g}",
        fastest.name,
        f"{1e3 * fastest.median:.3g}",
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
    )


def main() -> None:
    parser = argparse.ArgumentParser("bench/loops/run", description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="such as jacobi_2d:N=1000,T=50")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    used = {"torch" if case.startswith("lstm") else "numba" for case in options.cases}
    peers = ", ".join(f"{package} {version(package)}" for package in sorted(used))
    print(f"Peers: {peers}; {options.threads} threads each.\n")
    table = Table(
        {"Program": -16, "Sizes": -33, "Kiln, ms": 8, "Fastest peer": -15, "Peer, ms": 8}
        | {"Speed over the peer's": 21}
    )
    table.print_heading()
    for case in options.cases:
        time_case(case, options, table)


if __name__ == "__main__":
    main()
