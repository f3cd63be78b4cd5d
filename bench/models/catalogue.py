"""The models of the benchmark, and how Kiln calls one."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from model import Case, Network
from rows import aligned

import kiln

MODELS = ["minilm", "resnet18", "mobilenet_v2", "smollm2"]
# Those whose `networks` takes a number of layers.
TRANSFORMERS = ["minilm", "smollm2"]


def networks_of(model: str, layers: int | None = None) -> list[Network]:
    make: Callable[..., list[Network]] = importlib.import_module(model).networks
    return make(layers) if layers and model in TRANSFORMERS else make()


def call_of(network: Network, bound: kiln.Kernel, case: Case) -> Callable[[], Any]:
    """A call with arguments of its own. Every output of these models is `f32`."""
    inputs = {name: aligned(array.shape, array.dtype) for name, array in case.inputs.items()}
    for name, array in inputs.items():
        array[...] = case.inputs[name]
    outputs = [
        inputs[network.in_place[n]] if n in network.in_place else aligned(shape, np.float32)
        for n, shape in enumerate(bound.output_shapes(*inputs.values()))
    ]
    return partial(bound, *inputs.values(), out=outputs)
