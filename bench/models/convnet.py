"""The layers of convolutional networks, as PyTorch defines them: channels first, filters as
[out, in / groups, height, width], and batch norms unfolded."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from model import Arrays, Case, Network, Weights

import kiln
from kiln import Index, Tensor

SIDE = 224
CLASSES = 1000
EPSILON = 1e-5

# The channels before and after a layer.
Widths = tuple[int, int]


class Layers:
    """Each method takes the layer's name in PyTorch's state."""

    def __init__(self) -> None:
        self.weights = Weights()

    def conv(
        self, name: str, x: Tensor, widths: Widths, side: int, stride: int = 1, groups: int = 1
    ) -> Tensor:
        """With no bias, and padded by half of `side`."""
        depth, filters = widths[0] // groups, widths[1]
        spread = math.sqrt(6 / (depth * side * side))
        w = self.weights.add(f"{name}.weight", [filters, depth, side, side], spread)
        padded, n, y, x_, r, s = windows(x, side, stride, 0)
        f, c = Index("f", filters), Index("c", depth)
        channel = c if groups == 1 else f // (filters // groups) * depth + c
        result = Tensor(name.replace(".", "_"))
        result[n, f, y, x_] = kiln.sum(
            [c, r, s], padded[n, channel, stride * y + r, stride * x_ + s] * w[f, c, r, s]
        )
        return result

    def batch_norm(self, name: str, x: Tensor, width: int) -> Tensor:
        def statistic(key: str, spread: float, mean: float) -> Tensor:
            return self.weights.add(f"{name}.{key}", [width], spread, mean)[:, None, None]

        weight, bias = statistic("weight", 0.3, 0.9), statistic("bias", 0.2, 0)
        mean, variance = statistic("running_mean", 0.2, 0), statistic("running_var", 0.5, 1.2)
        return (x - mean) / kiln.sqrt(variance + EPSILON) * weight + bias

    def classify(self, name: str, x: Tensor, depth: int) -> Tensor:
        """The mean of each channel, and then a linear layer."""
        w = self.weights.add(f"{name}.weight", [CLASSES, depth], math.sqrt(3 / depth))
        bias = self.weights.add(f"{name}.bias", [CLASSES], 0.1)
        return (kiln.mean(x, [2, 3]) @ kiln.transpose(w) + bias).named("logits")


def windows(
    x: Tensor, side: int, stride: int, filler: float
) -> tuple[Tensor, Index, Index, Index, Index, Index]:
    """The padded image, and indices of the batch, of the windows and within one."""
    border = (side // 2, side // 2)
    padded = kiln.pad(x, [(0, 0), (0, 0), border, border], value=filler) if side > 1 else x
    batch, _, height, width = padded.shape
    y, x_ = Index("y", (height - side) // stride + 1), Index("x", (width - side) // stride + 1)
    return padded, Index("n", batch), y, x_, Index("r", side), Index("s", side)


def max_pool(x: Tensor, side: int, stride: int) -> Tensor:
    padded, n, y, x_, r, s = windows(x, side, stride, -math.inf)
    c = Index("c", x.shape[1])
    result = Tensor("maxpool")
    result[n, c, y, x_] = kiln.max_over([r, s], padded[n, c, stride * y + r, stride * x_ + s])
    return result


def classifier(name: str, architecture: str, define: Callable[[Layers, Tensor], Tensor]) -> Network:
    """`architecture` is torchvision's name for it, and `define` gives an image's logits."""
    layers = Layers()
    image = kiln.input("image", kiln.f32, [1, 3, SIDE, SIDE])
    logits = define(layers, image)

    def cases() -> list[Case]:
        pixels = np.random.default_rng(0).standard_normal((1, 3, SIDE, SIDE), np.float32)
        return [Case(f"{SIDE} × {SIDE}", {"image": pixels})]

    def module(arrays: Arrays) -> Any:
        import torchvision
        from with_pytorch import loaded

        return loaded(torchvision.models.get_model(architecture), arrays)

    program = kiln.Program([image, *layers.weights.tensors], [logits])
    return Network(name, program, layers.weights, cases, module)
