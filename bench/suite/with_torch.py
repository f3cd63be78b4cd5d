"""PyTorch's contenders: eager, its fused operators, oneDNN's, and torch.compile."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._inductor import cpu_vec_isa

from peers import CUBLAS, FUSED, PLAIN

Function = Callable[..., Any]


def onednn_linear(x: Any, w: Any, bias: Any = None, then: str = "none", form: str = "") -> Any:
    return torch.ops.mkldnn._linear_pointwise(x, w.T, bias, then, [], form)


ONEDNN: dict[str, Function] = {
    "matmul": onednn_linear,
    "matmul_odd": onednn_linear,
    "linear_gelu": partial(onednn_linear, then="gelu", form="tanh"),
}


def start(threads: int) -> str:
    """Gives the version."""
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    # When its probe fails, torch.compile silently writes scalar code.
    if not cpu_vec_isa.pick_vec_isa():
        raise SystemExit("torch.compile found no vector instructions, so it would be crippled")
    return f"PyTorch {torch.__version__.split('+')[0]}"


def plain(name: str) -> Function:
    return CUBLAS.get(name) or PLAIN[name]


def reference(name: str, arrays: list[Any]) -> Any:
    """The answer, in f64."""
    tensors = [torch.from_numpy(array) for array in arrays]
    return plain(name)(*[t.double() if t.is_floating_point() else t for t in tensors]).numpy()


def contenders(name: str, arrays: list[Any]) -> dict[str, Callable[[], Any]]:
    tensors = [torch.from_numpy(array) for array in arrays]
    if name == "conv":
        # oneDNN wants the filters' channels last, and would otherwise reorder them twice.
        tensors[1] = tensors[1].permute(3, 0, 1, 2).contiguous().permute(1, 2, 3, 0)
    functions = {"PyTorch eager": plain(name)}
    if name in FUSED and name != "linear_gelu":
        functions["PyTorch fused"] = FUSED[name]
    if name in ONEDNN:
        functions["oneDNN"] = ONEDNN[name]
    if name not in CUBLAS:
        torch.compiler.reset()
        functions["torch.compile"] = torch.compile(plain(name), dynamic=False, fullgraph=True)
    return {label: partial(function, *tensors) for label, function in functions.items()}
