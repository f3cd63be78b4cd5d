"""SmolLM2-135M, a Llama decoder: a program for the prompt, and one for each token after it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from model import Arrays, Case, Network, Weights

import kiln

LAYERS, WIDTH, HIDDEN = 30, 576, 1536
# Each of the GROUPS heads of keys and values serves SHARERS heads of queries.
GROUPS, SHARERS, DEPTH = 3, 3, 64
VOCABULARY, EPSILON, ROTARY_BASE = 49152, 1e-5, 100000.0
LENGTHS = 128, 7, 32, 512
CAPACITY = max(LENGTHS)

# Takes a layer's number, queries, keys and values.
Attend = Callable[[int, kiln.Tensor, kiln.Tensor, kiln.Tensor], kiln.Tensor]


def linear(weights: Weights, name: str, x: kiln.Tensor, before: int, after: int) -> kiln.Tensor:
    return x @ kiln.transpose(weights.add(f"{name}.weight", [after, before], before**-0.5))


def norm(weights: Weights, name: str, x: kiln.Tensor) -> kiln.Tensor:
    gain = weights.add(f"{name}.weight", [WIDTH], 0.1, mean=1)
    return kiln.rms_norm(x, weight=gain, eps=EPSILON)


def heads(weights: Weights, name: str, x: kiln.Tensor, count: int) -> kiln.Tensor:
    y = linear(weights, name, x, WIDTH, count * DEPTH)
    return kiln.transpose(kiln.reshape(y, [1, -1, count, DEPTH]), 1, 2)


def last_logits(
    weights: Weights,
    layers: int,
    tokens: kiln.Tensor,
    positions: kiln.Tensor | None,
    attend: Attend,
) -> kiln.Tensor:
    turned = partial(kiln.rotary_embedding, base=ROTARY_BASE, positions=positions)
    words = weights.add("model.embed_tokens.weight", [VOCABULARY, WIDTH], 0.1)
    x = kiln.take(words, tokens)
    for number in range(layers):
        name = f"model.layers.{number}"
        y = norm(weights, f"{name}.input_layernorm", x)
        queries = turned(heads(weights, f"{name}.self_attn.q_proj", y, GROUPS * SHARERS))
        keys = turned(heads(weights, f"{name}.self_attn.k_proj", y, GROUPS))
        values = heads(weights, f"{name}.self_attn.v_proj", y, GROUPS)
        seen = attend(number, kiln.reshape(queries, [1, GROUPS, SHARERS, -1, DEPTH]), keys, values)
        seen = kiln.reshape(kiln.transpose(seen, [0, 3, 1, 2, 4]), [1, -1, WIDTH])
        x += linear(weights, f"{name}.self_attn.o_proj", seen, WIDTH, WIDTH)

        y = norm(weights, f"{name}.post_attention_layernorm", x)
        gate = kiln.silu(linear(weights, f"{name}.mlp.gate_proj", y, WIDTH, HIDDEN))
        hidden = gate * linear(weights, f"{name}.mlp.up_proj", y, WIDTH, HIDDEN)
        x += linear(weights, f"{name}.mlp.down_proj", hidden, HIDDEN, WIDTH)
    return (norm(weights, "model.norm", x[:, -1]) @ kiln.transpose(words)).named("logits")


def prompt(weights: Weights, layers: int) -> kiln.Program:
    """Gives the last token's logits, and then each layer's keys and values."""
    tokens = kiln.input("tokens", kiln.i64, [1, kiln.Size("T")])
    cache = []

    def attend(number: int, q: kiln.Tensor, k: kiln.Tensor, v: kiln.Tensor) -> kiln.Tensor:
        cache.extend([k.named(f"keys_{number}"), v.named(f"values_{number}")])
        return kiln.attention(q, k[:, :, None], v[:, :, None], causal=True)

    logits = last_logits(weights, layers, tokens, None, attend)
    return kiln.Program([tokens, *weights.tensors], [logits, *cache])


def decoding(weights: Weights, layers: int) -> kiln.Program:
    """Gives the logits after a token, whose keys and values it writes into the cache."""
    capacity = kiln.Size("S")
    token, position = kiln.input("token", kiln.i64, [1, 1]), kiln.input("position", kiln.i64, [1])
    b, g, d = kiln.Index("b", 1), kiln.Index("g", GROUPS), kiln.Index("d", DEPTH)
    s = kiln.Index("s", capacity)
    filled = kiln.Tensor("filled")
    filled[s] = s <= position[0]
    olds, news = [], []

    def cached(name: str, x: kiln.Tensor) -> kiln.Tensor:
        olds.append(kiln.input(name, kiln.f32, [1, GROUPS, capacity, DEPTH]))
        news.append(kiln.scatter(olds[-1], [b, g, position[0], d], x[b, g, 0, d]))
        return news[-1][:, :, None]

    def attend(number: int, q: kiln.Tensor, k: kiln.Tensor, v: kiln.Tensor) -> kiln.Tensor:
        return kiln.attention(q, cached(f"keys_{number}", k), cached(f"values_{number}", v), filled)

    logits = last_logits(weights, layers, token, position, attend)
    return kiln.Program(
        [token, position, *olds, *weights.tensors],
        [logits, *news],
        in_place=list(zip(news, olds, strict=True)),
    )


def cache_names(layers: int) -> list[str]:
    return [f"{role}_{number}" for number in range(layers) for role in ("keys", "values")]


def prompt_cases() -> list[Case]:
    random = np.random.default_rng(0)
    return [
        Case(f"{length} tokens", {"tokens": random.integers(VOCABULARY, size=(1, length))})
        for length in LENGTHS
    ]


def decoding_cases(layers: int) -> list[Case]:
    random = np.random.default_rng(0)
    cases = []
    for length in 128, 7, 512:
        token = {"token": random.integers(VOCABULARY, size=(1, 1))}
        shape = 1, GROUPS, CAPACITY, DEPTH
        cache = {name: random.standard_normal(shape, np.float32) for name in cache_names(layers)}
        past = {name: array[:, :, : length - 1].copy() for name, array in cache.items()}
        position = {"position": np.array([length - 1])}
        cases.append(Case(f"token {length}", token | position | cache, token | past))
    return cases


def module(layers: int, arrays: Arrays) -> Any:
    """Takes tokens and any keys and values of earlier ones. Gives what `prompt` does."""
    import transformers
    from with_pytorch import loaded, wrapped

    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        intermediate_size=HIDDEN,
        num_hidden_layers=layers,
        num_attention_heads=GROUPS * SHARERS,
        num_key_value_heads=GROUPS,
        rms_norm_eps=EPSILON,
        rope_theta=ROTARY_BASE,
        tie_word_embeddings=True,
    )
    tied = {"lm_head.weight": arrays["model.embed_tokens.weight"]}
    llama = loaded(transformers.LlamaForCausalLM(config), arrays | tied)

    def forward(tokens: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(config=config)
        # As `generate` would find it: to fill it through `update` would copy it once more.
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=False):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys, values
        logits = llama(tokens, cache=cache, logits_to_keep=1).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    return wrapped(llama, forward)


def networks(layers: int = LAYERS) -> list[Network]:
    first, second = Weights(), Weights()
    names = cache_names(layers)
    return [
        Network(
            "SmolLM2 prompt",
            prompt(first, layers),
            first,
            prompt_cases,
            partial(module, layers),
            varying_axes={"tokens": [1]},
        ),
        Network(
            "SmolLM2 decoding",
            decoding(second, layers),
            second,
            partial(decoding_cases, layers),
            partial(module, layers),
            varying_axes={name: [2] for name in names},
            in_place=dict(enumerate(names, start=1)),
        ),
    ]
