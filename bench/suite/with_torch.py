"""PyTorch's contenders: eager, its fused operators, oneDNN's, and torch.compile."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peers import CUBLAS, FUSED, PLAIN
from torch._inductor import cpu_vec_isa
from torch.nn import functional

Function = Callable[..., Any]


def onednn_linear(x: Any, w: Any, bias: Any = None, then: str = "none", form: str = "") -> Any:
    return torch.ops.mkldnn._linear_pointwise(x, w.T, bias, then, [], form)


ONEDNN: dict[str, Function] = {
    "matmul": onednn_linear,
    "matmul_odd": onednn_linear,
    "linear_gelu": partial(onednn_linear, then="gelu", form="tanh"),
}


def depthwise(x: Any, weights: Any, bias: Any) -> Any:
    filters = weights.permute(2, 0, 1)[:, None]
    y = functional.conv2d(x.permute(0, 3, 1, 2), filters, bias, padding=1, groups=len(bias))
    return functional.relu6(y, inplace=True).permute(0, 2, 3, 1)


def to_planes(image: Any, mean: Any, gain: Any) -> Any:
    planes = image.permute(2, 0, 1).contiguous().to(mean.dtype)
    return (planes / 255 - mean[:, None, None]) * gain[:, None, None]


def batch_norm(x: Any, gain: Any, bias: Any) -> Any:
    return functional.batch_norm(x, None, None, gain, bias, training=True)


def embedding_bag(table: Any, ids: Any, weight: Any) -> Any:
    return functional.embedding_bag(ids, table, mode="sum", per_sample_weights=weight)


# Those that only the CPU's suite has.
OTHERS: dict[str, Function] = {
    "batch_norm": batch_norm,
    "depthwise": depthwise,
    "embedding_bag": embedding_bag,
    "histogram": lambda x: torch.bincount(x, minlength=256),
    "integral_image": lambda image: image.cumsum(1).cumsum(0),
    "matmul_int8": lambda a, b: torch._int_mm(a, b.T),
    "max_pool": lambda x: functional.max_pool2d(x, 3, stride=2),
    "to_planes": to_planes,
}
# For these, torch.compile makes the same call as eager mode does.
ONE_CALL = {*CUBLAS, "histogram", "matmul_int8"}


def start(threads: int) -> str:
    """Gives the version."""
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    # When its probe fails, torch.compile silently writes scalar code.
    if not cpu_vec_isa.pick_vec_isa():
        raise SystemExit("torch.compile found no vector instructions, so it would be crippled")
    return f"PyTorch {torch.__version__.split('+')[0]}"


def plain(name: str) -> Function:
    return (CUBLAS | PLAIN | OTHERS)[name]


def reference(name: str, arrays: list[Any]) -> Any:
    """The answer, in f64."""
    tensors = [torch.from_numpy(array) for array in arrays]
    if name == "matmul_int8":
        return (tensors[0].double() @ tensors[1].double().T).int().numpy()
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
    if name not in ONE_CALL:
        torch.compiler.reset()
        functions["torch.compile"] = torch.compile(plain(name), dynamic=False, fullgraph=True)
    return {label: partial(function, *tensors) for label, function in functions.items()}
