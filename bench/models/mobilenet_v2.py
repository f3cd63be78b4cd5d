"""MobileNetV2, layer for layer as torchvision has it."""

from convnet import Layers, Widths, classifier
from model import Network

import kiln
from kiln import Tensor

FIRST_WIDTH, LAST_WIDTH = 32, 1280
# The expansion, width, number and first stride of each run of blocks.
RUNS = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


def conv_norm_relu6(
    layers: Layers,
    name: str,
    x: Tensor,
    widths: Widths,
    side: int,
    stride: int = 1,
    groups: int = 1,
) -> Tensor:
    x = layers.conv(f"{name}.0", x, widths, side, stride, groups)
    return kiln.clamp(layers.batch_norm(f"{name}.1", x, widths[1]), 0, 6)


def inverted_residual(
    layers: Layers, name: str, x: Tensor, widths: tuple[int, int, int], stride: int
) -> Tensor:
    before, hidden, after = widths
    expands = int(hidden != before)
    y = conv_norm_relu6(layers, f"{name}.0", x, (before, hidden), 1) if expands else x
    y = conv_norm_relu6(layers, f"{name}.{expands}", y, (hidden, hidden), 3, stride, groups=hidden)
    y = layers.conv(f"{name}.{expands + 1}", y, (hidden, after), 1)
    y = layers.batch_norm(f"{name}.{expands + 2}", y, after)
    return x + y if stride == 1 and before == after else y


def mobilenet(layers: Layers, image: Tensor) -> Tensor:
    x = conv_norm_relu6(layers, "features.0", image, (3, FIRST_WIDTH), 3, 2)
    number, before = 1, FIRST_WIDTH
    for expansion, width, count, stride in RUNS:
        for block in range(count):
            widths = before, expansion * before, width
            name = f"features.{number}.conv"
            x = inverted_residual(layers, name, x, widths, stride if block == 0 else 1)
            number, before = number + 1, width
    x = conv_norm_relu6(layers, f"features.{number}", x, (before, LAST_WIDTH), 1)
    return layers.classify("classifier.1", x, LAST_WIDTH)


def networks() -> list[Network]:
    return [classifier("MobileNetV2", "mobilenet_v2", mobilenet)]
