"""ResNet-18, layer for layer as torchvision has it."""

from convnet import Layers, Widths, classifier, max_pool
from model import Network

import kiln
from kiln import Tensor

WIDTHS = [64, 128, 256, 512]
BLOCKS_PER_LAYER = 2


def basic_block(layers: Layers, name: str, x: Tensor, widths: Widths, stride: int) -> Tensor:
    width = widths[1]
    y = layers.conv(f"{name}.conv1", x, widths, 3, stride)
    y = kiln.relu(layers.batch_norm(f"{name}.bn1", y, width))
    y = layers.conv(f"{name}.conv2", y, (width, width), 3)
    y = layers.batch_norm(f"{name}.bn2", y, width)
    if stride > 1:
        x = layers.conv(f"{name}.downsample.0", x, widths, 1, stride)
        x = layers.batch_norm(f"{name}.downsample.1", x, width)
    return kiln.relu(y + x)


def resnet(layers: Layers, image: Tensor) -> Tensor:
    before = WIDTHS[0]
    x = layers.conv("conv1", image, (3, before), 7, 2)
    x = max_pool(kiln.relu(layers.batch_norm("bn1", x, before)), 3, 2)
    for layer, width in enumerate(WIDTHS, 1):
        for block in range(BLOCKS_PER_LAYER):
            stride = 2 if layer > 1 and block == 0 else 1
            x = basic_block(layers, f"layer{layer}.{block}", x, (before, width), stride)
            before = width
    return layers.classify("fc", x, before)


def networks() -> list[Network]:
    return [classifier("ResNet-18", "resnet18", resnet)]
