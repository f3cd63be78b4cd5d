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


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add_layernorm": add_layernorm,
    "attention": attend,
    "attention_softcap": lambda q, k, v: attend(q, k, v, capped=True),
    "conv": conv,
    "cos_cos": lambda x: jnp.cos(jnp.cos(x)),
    "gemv": jnp.matmul,
    "gemv_int8": lambda w, scale, x: (w * x).sum(-1) * scale,
    "harris": harris,
    "linear_gelu": lambda x, w, bias: jax.nn.gelu(x @ w + bias),
    "matmul": jnp.matmul,
    "matmul_batch": jnp.matmul,
    "matmul_odd": jnp.matmul,
    "nbody": nbody,
    "nearest": lambda x, c: ((c * c).sum(-1) - 2 * x @ c.T).argmin(-1),
    "softmax": jax.nn.softmax,
}


def start(threads: int) -> str:
    """Gives the version. XLA takes its count of threads from the affinity mask."""
    jax.config.update("jax_platforms", "cpu")
    return f"JAX {jax.__version__}"


def contenders(name: str, arrays: list[Array]) -> dict[str, Callable[[], Array]]:
    function = jax.jit(FUNCTIONS[name])
    arguments = [jax.device_put(array) for array in arrays]
    return {"XLA": lambda: function(*arguments).block_until_ready()}
