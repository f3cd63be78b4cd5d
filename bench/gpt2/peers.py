"""GPT-2 in PyTorch, in its fastest forms. Each reads tokens as sample.Model does."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._inductor import config as inductor
from torch._inductor import cpu_vec_isa
from torch.nn import functional
from transformers import GPT2LMHeadModel

Function = Callable[..., Any]


def load(folder: str) -> Any:
    torch.set_grad_enabled(False)
    return GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).eval()


class Transformers:
    """The model as its users run it."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.clear()

    def clear(self) -> None:
        self._past = None

    def read(self, tokens: Sequence[int]) -> int:
        with torch.inference_mode():
            ids = torch.tensor([tokens])
            result = self._model(ids, cache=self._past, use_cache=True, logits_to_keep=1)
        self._past, self.logits = result.cache, result.logits[0, -1]
        return int(self.logits.argmax())


def default_linear(weight: Any, bias: Any, gelu: bool) -> Function:
    layer = torch.nn.Linear(*weight.T.shape, bias=bias is not None, device="meta")
    layer.weight, layer.bias = torch.nn.Parameter(weight.contiguous()), bias
    result: Function = torch.nn.Sequential(layer, torch.nn.GELU("tanh")) if gelu else layer
    return result


def compiled_linear(weight: Any, bias: Any, gelu: bool) -> Function:
    """One row is spelled as a sum, so that torch.compile generates it and does not call MKL."""
    layer: Any = default_linear(weight, bias, False)

    def linear(x: Any) -> Any:
        if len(x) > 1:
            y = layer(x)
        else:
            y = (x * layer.weight).sum(1)[None] + (0 if bias is None else layer.bias)
        return functional.gelu(y, approximate="tanh") if gelu else y

    return linear


def onednn_linear(weight: Any, bias: Any, gelu: bool) -> Function:
    """With packed weights and a fused GELU. The default is MKL's, which is slow on some chips."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), None)
    then: tuple[Any, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, *then)


class Lean:
    """The same with no overhead to spare: fused attention, and a cache that is updated in place."""

    def __init__(self, model: Any, linear: Function = default_linear) -> None:
        self._body, config = model.transformer, model.config
        self._heads = config.n_head
        self._linears = [
            [
                linear(layer.weight.T, layer.bias, layer is block.mlp.c_fc)
                for layer in (
                    block.attn.c_attn,
                    block.attn.c_proj,
                    block.mlp.c_fc,
                    block.mlp.c_proj,
                )
            ]
            for block in self._body.h
        ]
        self._output = linear(model.lm_head.weight, None, False)
        shape = (1, self._heads, config.n_positions, config.n_embd // self._heads)
        self._cache = [(torch.zeros(shape), torch.zeros(shape)) for _ in self._body.h]
        self._first: Function = self._forward
        self._later: Function = self._forward
        self._length = 0

    def compiled(self) -> "Lean":
        # When its probe fails, torch.compile silently writes scalar code.
        if not cpu_vec_isa.pick_vec_isa():
            raise SystemExit("torch.compile found no vector instructions, so it would be crippled")
        inductor.freezing = True  # It may pack the weights, as Kiln does.
        self._first = torch.compile(self._forward, fullgraph=True, dynamic=False)
        self._later = torch.compile(self._forward, fullgraph=True)
        return self

    def clear(self) -> None:
        self._length = 0

    def read(self, tokens: Sequence[int]) -> int:
        """After the first, each read is of one token."""
        forward = self._later if self._length else self._first
        self._length += len(tokens)
        # The length comes as a shape, so that one graph serves all lengths.
        places = torch.arange(self._length)
        if len(tokens) == 1:
            torch._dynamo.maybe_mark_dynamic(places, 0)
        self.logits = forward(torch.tensor(tokens), places, self._cache)
        return int(self.logits.argmax())

    def _forward(self, tokens: Any, places: Any, cache: list[tuple[Any, Any]]) -> Any:
        count, length = tokens.shape[0], places.shape[0]
        new = places[-count:]
        x = self._body.wte(tokens) + self._body.wpe(new)
        for block, linears, (keys, values) in zip(self._body.h, self._linears, cache, strict=True):
            to_heads, from_heads, up, down = linears
            q, k, v = (
                to_heads(block.ln_1(x)).view(1, count, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            )
            keys[:, :, new], values[:, :, new] = k, v
            if count == 1:
                k, v = keys[:, :, :length], values[:, :, :length]
            seen = functional.scaled_dot_product_attention(q, k, v, is_causal=count > 1)
            x = x + from_heads(seen.transpose(1, 2).reshape(count, -1))
            x = x + down(up(block.ln_2(x)))
        return self._output(self._body.ln_f(x[-1:]))[0]
