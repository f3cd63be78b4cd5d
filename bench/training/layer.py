"""Times forward plus backward of linear + GELU + layer norm, through PyTorch's autograd.

Every contender gives the output and all five gradients, from the same tensors.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from tables import Table
from torch._inductor import cpu_vec_isa
from torch.nn import functional
from turns import Contender, take_turns

import kiln
import kiln.torch

# Rows, input features and output features: GPT-2's two layers, and a small batch.
SHAPES = ["512x768x3072", "2048x768x768", "64x512x512"]
TOLERANCE = 1e-4


def in_kiln() -> kiln.Program:
    M, K, N = kiln.Size("M"), kiln.Size("K"), kiln.Size("N")
    X, W = kiln.input("X", kiln.f32, [M, K]), kiln.input("W", kiln.f32, [N, K])
    bias, gain, shift = (kiln.input(name, kiln.f32, [N]) for name in ("bias", "gain", "shift"))
    H = (X @ kiln.transpose(W) + bias).named("H")
    Y = kiln.layer_norm(kiln.gelu(H), weight=gain, bias=shift).named("Y")
    return kiln.Program([X, W, bias, gain, shift], [Y])


def in_torch(x: Any, w: Any, bias: Any, gain: Any, shift: Any) -> Any:
    hidden = functional.gelu(functional.linear(x, w, bias))
    return functional.layer_norm(hidden, gain.shape, gain, shift)


def step(layer: Callable[..., Any], inputs: Sequence[Any], seed: Any) -> tuple[Any, ...]:
    output = layer(*inputs)
    return output, *torch.autograd.grad(output, inputs, seed)


def check(name: str, results: Sequence[Any], expected: Sequence[Any]) -> None:
    for result, truth in zip(results, expected, strict=True):
        if not (result - truth).norm() <= TOLERANCE * truth.norm():
            raise SystemExit(f"{name} gave a wrong answer")


def contest(shape: str, options: argparse.Namespace, cache: str) -> dict[str, float]:
    """Returns the median seconds of a step, by contender."""
    m, k, n = map(int, shape.split("x"))
    values = [torch.randn(m, k), torch.randn(n, k) / k**0.5, *(torch.randn(n) for _ in range(3))]
    inputs, seed = [value.requires_grad_() for value in values], torch.randn(m, n)
    expected = step(in_torch, [x.detach().double().requires_grad_() for x in inputs], seed.double())

    def function(**keywords: Any) -> kiln.torch.Function:
        sizes = {"M": m, "K": k, "N": n}
        return kiln.torch.Function(in_kiln(), sizes=sizes, threads=options.threads, **keywords)

    torch.compiler.reset()
    layers: dict[str, Callable[..., Any]] = {
        "PyTorch eager": in_torch,
        "torch.compile": torch.compile(in_torch, dynamic=False, fullgraph=True),
        "Kiln, untuned": function(cache=kiln.CacheOptions(mode="off")),
    }
    if options.budget > 0:
        layers["Kiln, tuned"] = tuned = function(cache=cache)
        tuned.tune(*inputs, budget=options.budget)

    contenders = {
        name: Contender(name, partial(step, layer, inputs, seed), is_peer=False)
        for name, layer in layers.items()
    }
    for name, layer in layers.items():
        check(name, step(layer, inputs, seed), expected)
    take_turns(list(contenders.values()), options.rounds)

    print(f"\n{shape:<16}{'ms':>9}  speed over torch.compile's (least to greatest of the rounds)")
    for name, contender in contenders.items():
        rounds = zip(contenders["torch.compile"].seconds, contender.seconds, strict=True)
        ratios = [theirs / ours for theirs, ours in rounds]
        print(
            f"{name:<16}{1e3 * contender.median:>9.2f}  {statistics.median(ratios):.2f}"
            f"  ({min(ratios):.2f} to {max(ratios):.2f})",
            flush=True,
        )
    return {name: contender.median for name, contender in contenders.items()}


def main() -> None:
    parser = argparse.ArgumentParser("bench/training/run", description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, help="rows x inputs x outputs")
    parser.add_argument("--budget", type=float, default=20, help="seconds of tuning for a shape")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    torch.set_num_threads(options.threads)
    # When its probe fails, torch.compile silently writes scalar code.
    if not cpu_vec_isa.pick_vec_isa():
        raise SystemExit("torch.compile found no vector instructions, so it would be crippled")
    print(f"Peers: PyTorch {torch.__version__}; {options.threads} threads each.")
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        times = {shape: contest(shape, options, f"{folder}/cache.db") for shape in options.shapes}

    print()
    table = Table({"Shape": -14} | {f"{name}, ms": 17 for name in times[options.shapes[0]]})
    table.print_heading()
    for shape, medians in times.items():
        table.print_line(shape, *(f"{1e3 * seconds:.3g}" for seconds in medians.values()))


if __name__ == "__main__":
    main()
