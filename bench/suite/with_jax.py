"""Each program under jax.jit, which compiles it with XLA."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from peers import harris

Array = Any


def attend(q: Array, k: Array, v: Array, capped: bool = False) -> Array:
    position = jnp.arange(q.shape[-2])
    distance = position[:, None] - position[None, :]
    scores = q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1])
    if capped:
        scores = 30 * jnp.tanh(scores / 30) - 0.05 * distance
    return jax.nn.softmax(jnp.where(distance < 0, -jnp.inf, scores)) @ v


def conv(x: Array, weights: Array, bias: Array) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    y = jax.lax.conv_general_dilated(x, weights, (1, 1), "SAME", dimension_numbers=layout)
    return jax.nn.relu(y + bias)


def nbody(position: Array, mass: Array) -> Array:
    d = [coordinate[None, :] - coordinate[:, None] for coordinate in position]
    r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01
    pull = mass / (r2 * jnp.sqrt(r2))
    return jnp.stack([(pull * part).sum(-1) for part in d])


def add_layernorm(x: Array, residual: Array, gain: Array, bias: Array) -> Array:
    return jax.nn.standardize(x + residual, epsilon=1e-5) * gain + bias


def depthwise(x: Array, weights: Array, bias: Array) -> Array:
    padded = jnp.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    _, h, w, _ = x.shape
    taps = (padded[:, r : r + h, s : s + w] * weights[r, s] for r in range(3) for s in range(3))
    return jnp.clip(sum(taps) + bias, 0, 6)


def max_pool(x: Array) -> Array:
    return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "VALID")


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add_layernorm": add_layernorm,
    "attention": attend,
    "attention_softcap": lambda q, k, v: attend(q, k, v, capped=True),
    "batch_norm": lambda x, gain, bias: jax.nn.standardize(x, 0, epsilon=1e-5) * gain + bias,
    "conv": conv,
    "cos_cos": lambda x: jnp.cos(jnp.cos(x)),
    "depthwise": depthwise,
    "embedding_bag": lambda table, ids, weight: (table[ids] * weight[..., None]).sum(1),
    "gemv": jnp.matmul,
    "gemv_int8": lambda w, scale, x: (w * x).sum(-1) * scale,
    "harris": harris,
    "histogram": lambda x: jnp.zeros(256, jnp.int32).at[x].add(1),
    "integral_image": lambda image: image.cumsum(1).cumsum(0),
    "linear_gelu": lambda x, w, bias: jax.nn.gelu(x @ w + bias),
    "matmul": jnp.matmul,
    "matmul_batch": jnp.matmul,
    "matmul_int8": lambda a, b: jnp.matmul(a, b.T, preferred_element_type=jnp.int32),
    "matmul_odd": jnp.matmul,
    "max_pool": max_pool,
    "nbody": nbody,
    "nearest": lambda x, c: ((c * c).sum(-1) - 2 * x @ c.T).argmin(-1),
    "softmax": jax.nn.softmax,
    "to_planes": lambda image, mean, gain: ((image / 255 - mean) * gain).transpose(2, 0, 1),
}


def start(threads: int) -> str:
    """Gives the version. XLA takes its count of threads from the affinity mask."""
    jax.config.update("jax_platforms", "cpu")
    return f"JAX {jax.__version__}"


def contenders(name: str, arrays: list[Array]) -> dict[str, Callable[[], Array]]:
    function = jax.jit(FUNCTIONS[name])
    arguments = [jax.device_put(array) for array in arrays]
    return {"XLA": lambda: function(*arguments).block_until_ready()}
