"""PyTorch's contenders: eager, and torch.compile with the weights frozen."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from model import Arrays

# Makes a call from a case's arguments.
Peer = Callable[[Arrays], Callable[[], Any]]


def start(threads: int) -> str:
    """Gives the version."""
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    return f"PyTorch {torch.__version__.split('+')[0]}"


def loaded(module: Any, arrays: Arrays) -> Any:
    module.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return module


def wrapped(inner: Any, forward: Callable[..., Any]) -> Any:
    """A module that has the weights of `inner`, and takes and gives only tensors."""
    kind = type("Wrapped", (torch.nn.Module,), {"forward": lambda _, *args: forward(*args)})
    module = kind()
    module.inner = inner
    return module


def peer(function: Any, channels_last: bool = False) -> Peer:
    def prepare(inputs: Arrays) -> Callable[[], Any]:
        tensors = [torch.from_numpy(array).clone() for array in inputs.values()]

        def call() -> Any:
            # Every contender starts from the same channels-first image.
            if channels_last:
                return function(*(t.contiguous(memory_format=torch.channels_last) for t in tensors))
            return function(*tensors)

        return call

    return prepare


def eager(module: Any) -> dict[str, Peer]:
    peers = {"PyTorch": peer(module)}
    if any(isinstance(part, torch.nn.Conv2d) for part in module.modules()):
        turned = copy.deepcopy(module).to(memory_format=torch.channels_last)
        peers["PyTorch, channels last"] = peer(turned, channels_last=True)
    return peers


def compiled(module: Any, dynamic: bool) -> dict[str, Peer]:
    from torch._inductor import config, cpu_vec_isa

    # When its probe fails, torch.compile silently writes scalar code.
    if not cpu_vec_isa.pick_vec_isa():
        raise SystemExit("torch.compile found no vector instructions, so it would be crippled")
    config.freezing = True
    torch.compiler.reset()
    return {"torch.compile": peer(torch.compile(module, dynamic=dynamic))}
