"""The values and gradients of the operation library, against PyTorch's."""

import pytest
import torch
from torch.nn import functional

import kiln
import kiln.torch


def same(function, *shapes):
    """For a function that takes the library, `kiln` or `torch`, first."""
    return lambda *x: function(kiln, *x), lambda *x: function(torch, *x), *shapes


def unary(name, theirs=None, of=lambda x: x):
    ours = getattr(kiln, name)
    return lambda x: ours(of(x)), lambda x: (theirs or getattr(torch, name))(of(x)), (19,)


def positive(x):
    return x * x + 0.1


def channels_last(function):
    return lambda x, *more: function(x.permute(0, 3, 1, 2), *more).permute(0, 2, 3, 1)


def conv(**options):
    theirs = channels_last(lambda x, w: functional.conv2d(x, w.permute(3, 2, 0, 1), **options))
    return lambda x, w: kiln.conv2d(x, w, **options), theirs


def pool(name, window, **options):
    theirs = channels_last(lambda x: getattr(functional, name)(x, window, **options))
    return lambda x: getattr(kiln, name)(x, window, **options), theirs, (2, 7, 6, 3)


def padding(mode, theirs):
    return (
        lambda x: kiln.pad(x, [(0, 0), (1, 2), (3, 1)], mode=mode),
        lambda x: functional.pad(x, (3, 1, 1, 2), theirs),
        (2, 4, 5),
    )


def rotated(x, positions, interleaved):
    pair = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    angles = positions[:, None] * 100 ** -(torch.arange(3, dtype=x.dtype) / 3)
    turned = torch.complex(*pair) * torch.polar(torch.ones_like(angles), angles)
    parts = [turned.real, turned.imag]
    return torch.stack(parts, -1).flatten(-2) if interleaved else torch.cat(parts, -1)


CASES = {
    **{name: unary(name) for name in "abs exp exp2 expm1 sin cos tanh erf sigmoid relu".split()},
    **{name: unary(name, of=positive) for name in "sqrt rsqrt log log2 log1p".split()},
    **{
        name: same(lambda xp, x, f=name: getattr(xp, f)(x) * x, (19,)) for name in ("floor", "ceil")
    },
    "round": same(lambda xp, x: xp.round(x) * x, (19,)),
    "silu": unary("silu", functional.silu),
    "gelu": unary("gelu", functional.gelu),
    "gelu_tanh": unary("gelu_tanh", lambda x: functional.gelu(x, approximate="tanh")),
    "arithmetic": same(lambda xp, a, b: (a - b) * -a / positive(b) + a % 0.7, (3, 1), (4,)),
    "pow": same(lambda xp, a, b: xp.pow(positive(a), b) + a**3 + 2**b, (3, 4), (4,)),
    "min": same(lambda xp, a, b: xp.min(a, b), (3, 4), (3, 1)),
    "max": same(lambda xp, a, b: xp.max(a, b), (3, 4), (4,)),
    "clamp": same(lambda xp, x: xp.clamp(x, -0.5, 0.8), (19,)),
    "where": same(lambda xp, a, b: xp.where(a > b, a * a, b), (3, 4), (4,)),
    **{
        name: same(lambda xp, x, f=name: getattr(xp, f)(x, axis=1, keepdims=True), (3, 5, 2))
        for name in "sum prod mean amax amin".split()
    },
    "sum of all": same(lambda xp, x: xp.sum(x * x), (3, 4)),
    "prod with zeros": same(lambda xp, x: xp.prod(xp.where(x > 1, x - x, x), axis=1), (9, 4)),
    "amax with ties": same(lambda xp, x: xp.amax(xp.concat([x, x], axis=1), axis=1), (3, 4)),
    "var": (lambda x: kiln.var(x, axis=(0, 2), ddof=1), lambda x: x.var((0, 2)), (3, 4, 2)),
    "cumsum": same(lambda xp, x: xp.cumsum(x, axis=0), (5, 3)),
    "matmul": same(lambda xp, a, b: a @ b, (2, 1, 3, 4), (3, 4, 5)),
    "matmul of a vector": same(lambda xp, a, b: a @ b, (3, 4), (4,)),
    "einsum": same(lambda xp, *x: xp.einsum("bik,jk,j->bij", *x), (2, 3, 4), (5, 4), (5,)),
    "einsum of a diagonal": same(lambda xp, x: xp.einsum("iij->ji", x), (3, 3, 2)),
    "reshape": same(lambda xp, x: xp.reshape(x, (4, -1)), (2, 3, 6)),
    "transpose": (lambda x: kiln.transpose(x, (2, 0, 1)), lambda x: x.permute(2, 0, 1), (2, 3, 4)),
    "broadcast_to": same(lambda xp, x: xp.broadcast_to(x, (2, 3, 4)), (3, 1)),
    "slice": (lambda x: x[1:-1, ::-2], lambda x: x.flip(1)[1:-1, ::2], (4, 7)),
    "concat": same(lambda xp, a, b: xp.concat([a, b, a], axis=1), (2, 3), (2, 1)),
    "pad": padding("constant", "constant"),
    "pad by the edge": padding("edge", "replicate"),
    "pad by reflection": padding("reflect", "reflect"),
    "pad by wrapping": padding("wrap", "circular"),
    "take": (
        lambda x, y: kiln.take(x, kiln.argmax(y, axis=1), axis=0),
        lambda x, y: x[y.argmax(1)],
        *[(3, 4), (7, 3)],
    ),
    "softmax": same(lambda xp, x: xp.softmax(x, axis=0), (5, 3)),
    "cross-entropy": same(
        lambda xp, x, y: -xp.mean(xp.log(xp.softmax(x, axis=1)) * y), (4, 9), (4, 9)
    ),
    "layer_norm": (
        lambda x, w, b: kiln.layer_norm(x, weight=w, bias=b),
        lambda x, w, b: functional.layer_norm(x, (9,), w, b),
        *[(2, 3, 9), (9,), (9,)],
    ),
    "rms_norm": (
        lambda x, w: kiln.rms_norm(x, weight=w, axis=(1, 2)),
        lambda x, w: functional.rms_norm(x, (3, 4), w, 1e-5),
        *[(2, 3, 4), (3, 4)],
    ),
    "conv2d": (*conv(padding=1), (2, 5, 6, 3), (3, 3, 3, 4)),
    "conv2d with strides": (*conv(stride=(2, 3), dilation=(2, 1)), (1, 9, 8, 2), (3, 2, 2, 3)),
    "conv2d in groups": (*conv(padding=(1, 0), groups=2), (1, 4, 5, 4), (2, 2, 2, 6)),
    "conv2d by depth": (*conv(stride=2, padding=1, groups=3), (1, 6, 5, 3), (3, 3, 1, 3)),
    "max_pool2d": pool("max_pool2d", 3, stride=2, padding=1),
    "avg_pool2d": pool("avg_pool2d", (3, 2), stride=(2, 1), padding=1),
    "attention": (
        lambda q, k, v: kiln.attention(q, k, v, causal=True),
        lambda q, k, v: functional.scaled_dot_product_attention(q, k, v, is_causal=True),
        *[(2, 7, 4), (2, 7, 4), (2, 7, 3)],
    ),
    "attention with a mask": (
        lambda q, k, v, mask: kiln.attention(q, k, v, scale=0.3, mask=mask),
        lambda q, k, v, mask: functional.scaled_dot_product_attention(q, k, v, mask, scale=0.3),
        *[(2, 3, 4), (2, 5, 4), (2, 5, 3), (3, 5)],
    ),
    **{
        name: (
            lambda x, at, i=i: kiln.rotary_embedding(x, base=100, interleaved=i, positions=at),
            lambda x, at, i=i: rotated(x, at, i),
            *[(2, 3, 6), (3,)],
        )
        for name, i in (("rotary_embedding", False), ("rotary_embedding in pairs", True))
    },
    "dequantize": (
        lambda x, s: kiln.dequantize(kiln.cast(kiln.i8, 9 * x), s, zero_point=3, group_size=2),
        lambda x, s: ((9 * x).detach().trunc() - 3) * s.repeat_interleave(2),
        *[(6,), (3,)],
    ),
    "linear, GELU and layer norm": (
        lambda x, w, b, g: kiln.layer_norm(kiln.gelu(x @ w + b), weight=g),
        lambda x, w, b, g: functional.layer_norm(functional.gelu(x @ w + b), (35,), g),
        *[(13, 6), (6, 35), (35,), (35,)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_pytorch(name):
    ours, theirs, *shapes = CASES[name]
    random = torch.Generator().manual_seed(1)
    narrow = [torch.randn(shape, generator=random).requires_grad_() for shape in shapes]
    wide = [x.detach().double().requires_grad_() for x in narrow]
    value = theirs(*wide)
    seed = torch.randn(value.shape, generator=random)
    expected = [value, *torch.autograd.grad(value, wide, seed.double(), materialize_grads=True)]

    inputs = [kiln.input(f"X{n}", kiln.f32, shape) for n, shape in enumerate(shapes)]
    program = kiln.Program(inputs, [ours(*inputs)])
    value = kiln.torch.Function(program)(*narrow)
    apart = [value, *torch.autograd.grad(value, narrow, seed)]
    with torch.no_grad():
        together = kiln.compile(kiln.value_and_grad(program))(*narrow, seed)
    for results in (apart, together):
        torch.testing.assert_close(results, expected, rtol=1e-4, atol=2e-5, check_dtype=False)


@pytest.mark.parametrize(("type", "dtype"), [(kiln.f16, torch.half), (kiln.bf16, torch.bfloat16)])
def test_a_narrow_input_has_a_narrow_gradient(type, dtype):
    X, W = kiln.input("X", type, [3, 8]), kiln.input("W", type, [8, 5])
    function = kiln.torch.Function(kiln.Program([X, W], [kiln.cast(type, kiln.tanh(X @ W))]))
    x, w = (torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((3, 8), (8, 5)))
    ours = torch.autograd.grad(function(x, w).sum(), (x, w))
    theirs = torch.autograd.grad((x.float() @ w.float()).tanh().to(dtype).sum(), (x, w))
    torch.testing.assert_close(ours, theirs)
