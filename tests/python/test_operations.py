"""Each keyword of the operation library reaches its option."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import kiln


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def windows(x, window, stride, padding, value=0):
    sides = [(0, 0), (padding[0],) * 2, (padding[1],) * 2, (0, 0)]
    padded = np.pad(x, sides, constant_values=value)
    return sliding_window_view(padded, window, (1, 2))[:, :: stride[0], :: stride[1]]


def grouped_conv(x, w):
    taps = windows(x, (3, 2), (2, 1), (1, 0))[..., ::2, :]
    halves = zip(np.split(taps, 2, 3), np.split(w, 2, 3), strict=True)
    return np.concatenate([np.einsum("nyxcrs,rscf->nyxf", *half) for half in halves], 3)


def attention(q, k, v, mask):
    return softmax(np.where(np.tri(4, dtype=bool), 0.3 * q @ k.T + mask, -np.inf)) @ v


def rotated(x, positions):
    turned = (x[:, ::2] + 1j * x[:, 1::2]) * np.exp(1j * np.outer(positions, [1, 0.1]))
    return np.stack([turned.real, turned.imag], -1).reshape(x.shape)


def normed(x, w, b):
    return (x - x.mean(0)) / np.sqrt(x.var(0) + 0.5) * w + b


def same(function):
    """For a function that takes the library, `kiln` or `np`, first."""
    return lambda *x: function(kiln, *x), lambda *x: function(np, *x)


def reduction(name):
    return (*same(lambda xp, x: getattr(xp, name)(x, axis=1, keepdims=True)), (3, 4))


CASES = {
    **{name: reduction(name) for name in "sum prod mean amax amin argmax argmin".split()},
    "any": (*same(lambda xp, x: xp.any(x > 1, axis=(0, 2))), (2, 3, 2)),
    "all": (*same(lambda xp, x: xp.all(x < 1)), (2, 3)),
    "var": (*same(lambda xp, x: xp.var(x, axis=0, keepdims=True, ddof=1)), (3, 4)),
    "sort": (*same(lambda xp, x: xp.sort(x, axis=0)), (5, 4)),
    "argsort": (*same(lambda xp, x: xp.argsort(x, axis=0)), (5, 4)),
    "top_k": (
        lambda x: kiln.concat(kiln.top_k(x, 2, axis=0)),
        lambda x: np.concatenate([-np.sort(-x, 0)[:2], np.argsort(-x, 0)[:2]]),
        (5, 4),
    ),
    "searchsorted": (
        *same(lambda xp, x: xp.searchsorted(xp.sort(x), x, side="right")),
        (9,),
    ),
    "cumsum": (*same(lambda xp, x: xp.cumsum(x, axis=0)), (3, 4)),
    "matmul": (*same(lambda xp, a, b: xp.matmul(a, b) + a @ b), (2, 3), (3, 4)),
    "einsum": (*same(lambda xp, a, b: xp.einsum("ik,jk->ji", a, b)), (2, 3), (4, 3)),
    "reshape": (*same(lambda xp, x: xp.reshape(x, (2, -1))), (3, 4)),
    "transpose": (*same(lambda xp, x: xp.transpose(xp.transpose(x), (0, 2, 1))), (2, 3, 4)),
    "broadcast_to": (*same(lambda xp, x: xp.broadcast_to(x, (2, 3))), (3,)),
    "slice": (*same(lambda xp, x: x[1:-1, ::-2]), (4, 5)),
    "concat": (*same(lambda xp, a, b: xp.concat([a, b], axis=1)), (2, 3), (2, 1)),
    "take": (*same(lambda xp, x: xp.take(x, xp.argmax(x, axis=1), axis=1)), (3, 4)),
    "logical": (
        *same(lambda xp, x: xp.logical_or(xp.logical_and(x > 0, x < 1), xp.logical_not(x > -1))),
        (16,),
    ),
    **{
        f"pad_{mode}": (*same(lambda xp, x, mode=mode: xp.pad(x, [(1, 2)], mode=mode)), (4,))
        for mode in ("edge", "reflect", "wrap")
    },
    "pad": (
        lambda x: kiln.pad(x, [(1, 2)], value=7),
        lambda x: np.pad(x, [(1, 2)], constant_values=7),
        (4,),
    ),
    "softmax": (lambda x: kiln.softmax(x, axis=0), lambda x: softmax(x, 0), (3, 4)),
    "layer_norm": (
        lambda x, w, b: kiln.layer_norm(x, weight=w, bias=b, eps=0.5, axis=0),
        normed,
        *[(3, 4), (4,), (4,)],
    ),
    "rms_norm": (kiln.rms_norm, lambda x: x / np.sqrt((x * x).mean() + 1e-5), (4,)),
    "conv2d": (
        lambda x, w: kiln.conv2d(x, w, stride=(2, 1), padding=(1, 0), dilation=(2, 1), groups=2),
        grouped_conv,
        *[(1, 5, 4, 4), (2, 2, 2, 6)],
    ),
    "max_pool2d": (
        lambda x: kiln.max_pool2d(x, (3, 2), stride=1, padding=(1, 0)),
        lambda x: windows(x, (3, 2), (1, 1), (1, 0), -np.inf).max((4, 5)),
        (1, 4, 4, 2),
    ),
    "avg_pool2d": (
        lambda x: kiln.avg_pool2d(x, 2),
        lambda x: windows(x, (2, 2), (2, 2), (0, 0)).mean((4, 5)),
        (1, 4, 4, 2),
    ),
    "attention": (
        lambda q, k, v, mask: kiln.attention(q, k, v, causal=True, scale=0.3, mask=mask),
        attention,
        *[(4, 2), (4, 2), (4, 3), (4, 4)],
    ),
    "rotary_embedding": (
        lambda x, at: kiln.rotary_embedding(x, base=100, interleaved=True, positions=at),
        rotated,
        *[(3, 4), (3,)],
    ),
    "quantize": (
        lambda x, scale: kiln.quantize(kiln.i8, x, scale, zero_point=3, group_size=2),
        lambda x, scale: np.clip(np.round(x / scale.repeat(2)) + 3, -128, 127),
        *[(6,), (3,)],
    ),
    "dequantize": (
        lambda x, s: kiln.dequantize(kiln.cast(kiln.i8, 9 * x), s, zero_point=3, group_size=2),
        lambda x, s: (np.trunc(9 * x) - 3) * s.repeat(2),
        *[(6,), (3,)],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_numpy(name):
    ours, theirs, *shapes = CASES[name]
    random = np.random.default_rng(1)
    arrays = [random.standard_normal(shape, np.float32) for shape in shapes]
    inputs = [kiln.input(f"X{n}", kiln.f32, shape) for n, shape in enumerate(shapes)]
    result = kiln.compile(kiln.Program(inputs, [ours(*inputs)]))(*arrays)
    assert result.shape == theirs(*arrays).shape
    np.testing.assert_allclose(result, theirs(*arrays), rtol=1e-5, atol=1e-5)


SPELLINGS = [
    *(f"{name}(x, 0)" for name in "sum prod mean amax amin argmax argmin var cumsum".split()),
    "sum(x, (0, -1))",
    "sum(x, None)",
    "sum(x, np.int64(1))",
    "any(x > 1, 1)",
    "all(x > -1, 1)",
    "concat([x, x], 1)",
    "take(x, xp.argmax(x, 1), 1)",
    "pad(x, 1)",
    "pad(x, [(0, 0), (1, 2), (0, 1)], 'edge')",
    "pad(x[0, 0, :], (1, 2))",
    "reshape(x, -1)",
    "broadcast_to(xp.sum(x), 3)",
    "transpose(x, None)",
]
SUBSCRIPTS = [
    "...",
    "..., :2",
    "1:, ..., ::-2",
    ":, :, :, ...",
    "..., 0",
    "-1, ...",
    ":, -2",
    "1, ::-1, np.int32(-1)",
    "0, 1, 2, ...",
    "None",
    "..., None",
    ":, None, 1:, 3",
]


def check_as_numpy(text, shape):
    x = np.random.default_rng(1).standard_normal((2, 3, 4), np.float32)
    X = kiln.input("X", kiln.f32, shape)
    result = kiln.compile(kiln.Program([X], [eval(text, {"np": np, "xp": kiln, "x": X})]))(x)
    expected = eval(text, {"np": np, "xp": np, "x": x})
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("call", SPELLINGS)
def test_positional_arguments_are_numpy_s(call):
    check_as_numpy(f"xp.{call}", [2, 3, 4])


@pytest.mark.parametrize("subscript", SUBSCRIPTS)
def test_subscripts_are_numpy_s(subscript):
    check_as_numpy(f"x[{subscript}]", [2, 3, 4])
    check_as_numpy(f"x[{subscript}]", [kiln.Size(name) for name in "ABC"])


@pytest.mark.parametrize("row", [3, -4])
def test_a_position_outside_a_run_time_size_is_refused(row):
    X = kiln.input("X", kiln.f32, [kiln.Size("N"), 2])
    kernel = kiln.compile(kiln.Program([X], [X[row, :]]))
    assert kernel(np.ones((4, 2), np.float32)).tolist() == [1, 1]
    with pytest.raises(kiln.Error, match="outside"):
        kernel(np.ones((3, 2), np.float32))


def test_a_negative_integer_counts_from_the_end_in_an_element_too():
    X = kiln.input("X", kiln.f32, [kiln.Size("N")])
    kernel = kiln.compile(kiln.Program([X], [X - X[-1]]))
    assert kernel(np.arange(3, dtype=np.float32)).tolist() == [-2, -1, 0]


def test_positional_arguments_are_pytorch_s():
    X, mask = kiln.input("X", kiln.f32, [1, 4, 4, 2]), kiln.input("mask", kiln.boolean, [4, 4])
    for short, long in [
        (kiln.sum(X, 1, True), kiln.sum(X, axis=1, keepdims=True)),
        (kiln.softmax(X, 1), kiln.softmax(X, axis=1)),
        (kiln.transpose(X, 1, -1), kiln.transpose(X, [0, 3, 2, 1])),
        (kiln.max_pool2d(X, 3, 2, 1), kiln.max_pool2d(X, 3, stride=2, padding=1)),
        (kiln.attention(X, X, X, mask), kiln.attention(X, X, X, mask=mask)),
        (kiln.quantize(kiln.i8, X, 0.5, 3), kiln.quantize(kiln.i8, X, 0.5, zero_point=3)),
    ]:
        assert kiln.Program([X, mask], [short]) == kiln.Program([X, mask], [long])


def test_what_the_two_read_differently_is_not_positional():
    X = kiln.input("X", kiln.f32, [2, 3])
    for call in (lambda: kiln.sum(X, 0, np.float64), lambda: kiln.var(X, 0, True)):
        with pytest.raises(TypeError):
            call()


def test_an_empty_tuple_of_axes_reduces_none():
    X = kiln.input("X", kiln.f32, [2, 3])
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    kernel = kiln.compile(kiln.Program([X], [kiln.sum(X, axis=())]))
    np.testing.assert_array_equal(kernel(x), x.sum(axis=()))


def test_slips_with_arrays_and_subscripts_name_a_way_out():
    X = kiln.input("X", kiln.f32, [kiln.Size("T"), 3])
    for slip in (lambda: X + np.ones(3, np.float32), lambda: np.ones(3, np.float32) * X):
        with pytest.raises(TypeError, match="wrap it in kiln.constant"):
            slip()
    with pytest.raises(kiln.Error, match="end the subscript with"):
        X[1]
    with pytest.raises(kiln.Error, match="`require` what makes them so"):
        X + kiln.input("table", kiln.f32, [512, 3])[: X.shape[0]]
