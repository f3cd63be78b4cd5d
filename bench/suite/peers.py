"""Each program in PyTorch: written plainly, and with the vendor's operator where there is one."""

import importlib
import math
from collections.abc import Callable
from typing import Any

# PyTorch is not installed where this is type-checked.
torch: Any = importlib.import_module("torch")
functional = torch.nn.functional

Tensor = Any
Function = Callable[..., Tensor]


def softmax(x: Tensor) -> Tensor:
    e = (x - x.amax(-1, keepdim=True)).exp()
    return e / e.sum(-1, keepdim=True)


def add_layernorm(x: Tensor, residual: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    s = x + residual
    d = s - s.mean(-1, keepdim=True)
    return d / ((d * d).mean(-1, keepdim=True) + 1e-5).sqrt() * gain + bias


def attend(q: Tensor, k: Tensor, v: Tensor, capped: bool = False) -> Tensor:
    position = torch.arange(q.shape[-2], device=q.device)
    distance = position[:, None] - position[None, :]
    scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])
    if capped:
        scores = 30 * (scores / 30).tanh() - 0.05 * distance
    return scores.masked_fill(distance < 0, -math.inf).softmax(-1) @ v


def attend_fused(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def decode(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    scores = q[:, :, None] @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])
    return (scores.softmax(-1) @ v)[:, :, 0]


def decode_grouped(q: Tensor, k: Tensor, v: Tensor, seen: Tensor = None) -> Tensor:
    scores = q @ k.transpose(-1, -2) / math.sqrt(q.shape[-1])
    return (scores if seen is None else scores.masked_fill(~seen, -math.inf)).softmax(-1) @ v


def paged(attend_to: Function) -> Function:
    """PyTorch's operators take no page table, so the pages are gathered first."""

    def gathered(q: Tensor, k: Tensor, v: Tensor, table: Tensor, length: Tensor) -> Tensor:
        k, v = (pool[table.long()].flatten(1, 2).transpose(1, 2) for pool in (k, v))
        seen = torch.arange(k.shape[2], device=k.device) < length[:, None, None, None]
        return attend_to(q, k, v, seen)

    return gathered


def conv(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    y = functional.conv2d(x.permute(0, 3, 1, 2), weights.permute(3, 2, 0, 1), bias, padding=1)
    return y.relu().permute(0, 2, 3, 1)


def nbody(position: Tensor, mass: Tensor) -> Tensor:
    d = position[:, None, :] - position[:, :, None]
    r2 = (d * d).sum(0) + 0.01
    return (mass / (r2 * r2.sqrt()) * d).sum(-1)


def harris(image: Tensor) -> Tensor:
    def box(x: Tensor) -> Tensor:
        rows = x[:-2] + x[1:-1] + x[2:]
        return rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]

    across, down = image[:, 2:] - image[:, :-2], image[2:] - image[:-2]
    gx = (across[:-2] + 2 * across[1:-1] + across[2:]) / 12
    gy = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) / 12
    sxx, syy, sxy = box(gx * gx), box(gy * gy), box(gx * gy)
    return sxx * syy - sxy * sxy - 0.04 * (sxx + syy) ** 2


# These are the reference, and are timed eagerly and under torch.compile.
PLAIN: dict[str, Function] = {
    "add_layernorm": add_layernorm,
    "attention": attend,
    "attention_bf16": attend,
    "attention_library": attend,
    "attention_softcap": lambda q, k, v: attend(q, k, v, capped=True),
    "conv": conv,
    "cos_cos": lambda x: x.cos().cos(),
    "decoding": decode,
    "decoding_grouped": decode_grouped,
    "decoding_paged": paged(decode_grouped),
    "gemv_int8": lambda w, scale, x: w.to(x.dtype) @ x * scale,
    "harris": harris,
    "linear_gelu": lambda x, w, b: functional.gelu(torch.addmm(b, x, w), approximate="tanh"),
    "nbody": nbody,
    "nearest": lambda x, c: torch.addmm((c * c).sum(-1), x, c.T, alpha=-2).argmin(-1),
    "softmax": softmax,
    "tiny_add": lambda a, b: a + b,
}

# On a GPU, each of these is one call of cuBLAS, and torch.compile makes the same call.
CUBLAS: dict[str, Function] = {
    "gemv": torch.mv,
    "matmul": torch.mm,
    "matmul_batch": torch.bmm,
    "matmul_odd": torch.mm,
}

FUSED: dict[str, Function] = {
    "add_layernorm": lambda x, r, g, b: functional.layer_norm(x + r, g.shape, g, b),
    "attention": attend_fused,
    "attention_bf16": attend_fused,
    "attention_library": attend_fused,
    "decoding": lambda q, k, v: functional.scaled_dot_product_attention(q[:, :, None], k, v)[
        :, :, 0
    ],
    # A head's group of queries takes the place of the queries' axis.
    "decoding_grouped": functional.scaled_dot_product_attention,
    "decoding_paged": paged(functional.scaled_dot_product_attention),
    # cuBLASLt's product with a bias and GELU as its epilogue.
    "linear_gelu": lambda x, w, b: torch._addmm_activation(b, x, w, use_gelu=True),
    "softmax": lambda x: x.softmax(-1),
}


def reference_of(program: str) -> Function:
    return CUBLAS.get(program) or PLAIN[program]


def peers_of(program: str) -> dict[str, Function]:
    if program in CUBLAS:
        return {"cublas": CUBLAS[program]}
    peers = {"eager": PLAIN[program]}
    if program in FUSED:
        peers["fused"] = FUSED[program]
    torch.compiler.reset()
    peers["torch.compile"] = torch.compile(PLAIN[program], dynamic=False, fullgraph=True)
    return peers


def allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = allowed
    torch.backends.cudnn.allow_tf32 = allowed
