"""One row of the suite: Kiln and its peers, checked against one answer and then timed in turns."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import with_blas
import with_halide
import with_jax
import with_torch
from results import Result
from rows import Row, aligned
from turns import Contender, take_turns

import kiln


@dataclass(frozen=True)
class Settings:
    threads: int
    rounds: int
    scale: float
    # Seconds of tuning; with none, only the default schedule is timed.
    budget: float
    cache: str
    target: str
    # Whether a kernel with fast_math takes part too.
    fast_math: bool
    # The families of peers that take part.
    peers: list[str]


def error_of(answer: Any, right: Any) -> float:
    answer = np.asarray(answer).reshape(right.shape)
    if not np.issubdtype(right.dtype, np.floating):
        return float(np.mean(answer != right))
    return float(np.linalg.norm((answer - right).ravel()) / np.linalg.norm(right.ravel()))


def peers_for(row: Row, arrays: list[Any], output: Any, families: list[str]) -> list[Contender]:
    makers = {
        "blas": partial(with_blas.contenders, row.name, arrays, output),
        "halide": partial(with_halide.contenders, row.name, arrays, list(output.shape)),
        "jax": partial(with_jax.contenders, row.name, arrays),
        "torch": partial(with_torch.contenders, row.name, arrays),
    }
    return [Contender(*each) for family in families for each in makers[family]().items()]


def compare(row: Row, settings: Settings) -> Result:
    sizes = row.sizes(settings.scale)
    program, arrays = kiln.parse(row.text), row.inputs(sizes)
    options: dict[str, Any] = {
        "sizes": sizes,
        "threads": settings.threads,
        "target": settings.target,
    }
    uncached = kiln.CacheOptions(mode="off")
    kernels = {"untuned": kiln.compile(program, cache=uncached, **options)}
    if settings.budget > 0:
        kiln.tune(program, budget=settings.budget, cache=settings.cache, **options)
        kernels["tuned"] = kiln.compile(program, cache=settings.cache, **options)
    if settings.fast_math:
        loose: dict[str, Any] = options | {"cache": settings.cache, "fast_math": True}
        if settings.budget > 0:
            kiln.tune(program, budget=settings.budget, **loose)
        kernels["fast_math"] = kiln.compile(program, **loose)

    first = kernels["untuned"](*arrays)
    output = aligned(first.shape, first.dtype)
    ours = [
        Contender(name, partial(kernel, *arrays, out=output), is_peer=False)
        for name, kernel in kernels.items()
    ]
    peers = peers_for(row, arrays, output, settings.peers)

    right = with_torch.reference(row.name, arrays)
    for contender in ours + peers:
        # Those that share the output must not pass on another's answer.
        output.view(np.uint8).fill(0xFF)
        if not (error := error_of(contender.call(), right)) <= row.tolerance:
            message = f"{row.name}: {contender.name} is off by {error:.2g}"
            if not contender.is_peer:
                sys.exit(message)
            print(f"{message}, and is left out", file=sys.stderr)
            peers.remove(contender)
    del right, first

    take_turns(ours + peers, settings.rounds)
    groups = kiln.explain(program, cache=settings.cache, **options).groups
    floor = sum(v.seconds * v.share for group in groups if (v := group.verdict))
    return Result(
        row.name, {c.name: c.seconds for c in ours}, {c.name: c.seconds for c in peers}, floor
    )
