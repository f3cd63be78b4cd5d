"""all-MiniLM-L6-v2, a BERT encoder of 23 million weights."""

from functools import partial
from typing import Any

import numpy as np
from model import Arrays, Case, Network, Weights

import kiln

LAYERS, WIDTH, HEADS, HIDDEN = 6, 384, 12, 1536
VOCABULARY, CONTEXT, EPSILON = 30522, 512, 1e-12
LENGTHS = 128, 7, 32, 512


def linear(weights: Weights, name: str, x: kiln.Tensor, before: int, after: int) -> kiln.Tensor:
    matrix = weights.add(f"{name}.weight", [after, before], before**-0.5)
    return x @ kiln.transpose(matrix) + weights.add(f"{name}.bias", [after], 0.1)


def norm(weights: Weights, name: str, x: kiln.Tensor) -> kiln.Tensor:
    gain = weights.add(f"{name}.LayerNorm.weight", [WIDTH], 0.1, mean=1)
    bias = weights.add(f"{name}.LayerNorm.bias", [WIDTH], 0.1)
    return kiln.layer_norm(x, weight=gain, bias=bias, eps=EPSILON)


def layer(weights: Weights, name: str, x: kiln.Tensor, mask: kiln.Tensor) -> kiln.Tensor:
    def heads(role: str) -> kiln.Tensor:
        y = linear(weights, f"{name}.attention.self.{role}", x, WIDTH, WIDTH)
        return kiln.transpose(kiln.reshape(y, [1, -1, HEADS, WIDTH // HEADS]), 1, 2)

    seen = kiln.attention(heads("query"), heads("key"), heads("value"), mask[:, None, None, :])
    seen = kiln.reshape(kiln.transpose(seen, 1, 2), [1, -1, WIDTH])
    x += linear(weights, f"{name}.attention.output.dense", seen, WIDTH, WIDTH)
    x = norm(weights, f"{name}.attention.output", x)

    hidden = kiln.gelu(linear(weights, f"{name}.intermediate.dense", x, WIDTH, HIDDEN))
    x += linear(weights, f"{name}.output.dense", hidden, HIDDEN, WIDTH)
    return norm(weights, f"{name}.output", x)


def encoder(weights: Weights, layers: int) -> kiln.Program:
    length = kiln.Size("T")
    tokens = kiln.input("tokens", kiln.i64, [1, length])
    mask = kiln.input("mask", kiln.i64, [1, length])
    words = weights.add("embeddings.word_embeddings.weight", [VOCABULARY, WIDTH], 1)
    places = weights.add("embeddings.position_embeddings.weight", [CONTEXT, WIDTH], 1)
    kinds = weights.add("embeddings.token_type_embeddings.weight", [2, WIDTH], 1)

    b, t, c = kiln.Index("b", 1), kiln.Index("t", length), kiln.Index("c", WIDTH)
    x = kiln.Tensor("embedded")
    x[b, t, c] = words[tokens[b, t], c] + kinds[0, c] + places[t, c]
    x = norm(weights, "embeddings", x)
    for number in range(layers):
        x = layer(weights, f"encoder.layer.{number}", x, mask)
    return kiln.Program([tokens, mask, *weights.tensors], [x.named("states")])


def cases() -> list[Case]:
    random = np.random.default_rng(0)
    return [
        Case(
            f"{length} tokens",
            # With no padding, of which Kiln would do less than the peers.
            {
                "tokens": random.integers(VOCABULARY, size=(1, length)),
                "mask": np.ones((1, length), np.int64),
            },
        )
        for length in LENGTHS
    ]


def module(layers: int, arrays: Arrays) -> Any:
    import transformers
    from with_pytorch import loaded, wrapped

    config = transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=HEADS,
        intermediate_size=HIDDEN,
        max_position_embeddings=CONTEXT,
        layer_norm_eps=EPSILON,
    )
    bert = loaded(transformers.BertModel(config, add_pooling_layer=False), arrays)
    return wrapped(bert, lambda tokens, mask: bert(tokens, mask).last_hidden_state)


def networks(layers: int = LAYERS) -> list[Network]:
    weights = Weights()
    network = Network(
        "MiniLM",
        encoder(weights, layers),
        weights,
        cases,
        partial(module, layers),
        varying_axes={"tokens": [1], "mask": [1]},
        is_fused=True,
    )
    return [network]
