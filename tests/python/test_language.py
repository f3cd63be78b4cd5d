"""The DSL: each form against its text, or against NumPy."""

import inspect
import operator

import numpy as np
import pytest

import kiln
from support import MATMUL, refused


def run(build, *arrays):
    """`build` of one input for each array."""
    types = {"float32": kiln.f32, "int32": kiln.i32, "uint8": kiln.u8, "bool": kiln.boolean}
    inputs = [kiln.input(f"X{n}", types[x.dtype.name], x.shape) for n, x in enumerate(arrays)]
    outputs = build(*inputs)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    return kiln.compile(kiln.Program(inputs, outputs))(*arrays)


def defined(index, value):
    tensor = kiln.Tensor()
    tensor[index] = value
    return tensor


def test_a_program_equals_its_text():
    M, K, N = kiln.Size("M"), kiln.Size("K"), kiln.Size("N")
    X, W = kiln.input("X", kiln.f32, [M, K]), kiln.input("W", kiln.f32, [K, N])
    i, j, k = kiln.Index("i", M), kiln.Index("j", N), kiln.Index("k", K)
    Y = kiln.Tensor("Y")
    Y[i, j] = kiln.sum(k, X[i, k] * W[k, j])
    program = kiln.Program([X, W], [Y])
    assert program == kiln.parse(MATMUL) == kiln.parse(str(program))
    assert hash(program) == hash(kiln.parse(MATMUL)) and program != MATMUL
    assert program.size_names == ["M", "K", "N"]
    assert (Y.name, Y.type, Y.rank, len(Y.shape), i.name) == ("Y", kiln.f32, 2, 2, "i")


ARITHMETIC = "add sub mul truediv floordiv mod lt le gt ge eq ne".split()
OPERANDS = {
    "floats": ([-7.5, 3, 2, 8], [2, -4, 2, 0.5], np.float32, 3, [*ARITHMETIC]),
    "integers": ([-7, 3, 2, 8], [2, 5, 2, 3], np.int32, 3, [*ARITHMETIC, "and_", "or_", "xor"]),
    "shifted": ([7, 3, 2, 8], [2, 5, 0, 3], np.int32, 3, ["lshift", "rshift"]),
    "powers": ([4, 3, 2, 1], [0.5, 2, -1, 3], np.float32, 2, ["pow"]),
    "truths": ([0, 0, 1, 1], [0, 1, 0, 1], np.bool_, True, ["and_", "or_", "xor"]),
}


@pytest.mark.parametrize("kind", OPERANDS)
def test_operators_mean_what_numpy_s_do(kind):
    a, b, type, number, names = OPERANDS[kind]
    a, b = np.array(a, type), np.array(b, type)
    forms = [
        form
        for op in (getattr(operator, name) for name in names)
        for form in (op, lambda a, b, op=op: op(a, number), lambda a, b, op=op: op(number, b))
    ]
    forms += [lambda a, b: ~a] if type != np.float32 else []
    forms += [lambda a, b: -a, lambda a, b: abs(a), lambda a, b: a**2] if type != np.bool_ else []
    i = kiln.Index("i", 4)
    whole = run(lambda A, B: [form(A, B) for form in forms], a, b)
    scalar = run(lambda A, B: [defined(i, form(A[i], B[i])) for form in forms], a, b)
    for form, *results in zip(forms, whole, scalar, strict=True):
        for result in results:
            assert result.dtype.kind == form(a, b).dtype.kind
            np.testing.assert_allclose(result, form(a, b), rtol=1e-6)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 7, np.int64(3), 40])
def test_a_natural_power_of_an_integer_is_exact(exponent):
    x, i = np.array([257, 1001, -3, 0], np.int32), kiln.Index("i", 4)
    for result in run(lambda X: [X**exponent, defined(i, X[i] ** exponent)], x):
        assert result.dtype == np.int32
        assert result.tolist() == (x ** int(exponent)).tolist()


def test_floor_division_of_floats_goes_with_the_remainder():
    values = np.array([0, 0.1, 0.3, 0.5, 1, 7.5, 1000, np.inf, np.nan], np.float32)
    a, b = (x.ravel() for x in np.meshgrid(*[np.concatenate([values, -values])] * 2))
    with np.errstate(all="ignore"):
        right = a // b
    result = run(operator.floordiv, a, b)
    np.testing.assert_array_equal(result, right)
    np.testing.assert_array_equal(np.signbit(result[right == 0]), np.signbit(right[right == 0]))


def test_and_and_or_guard_their_right_side():
    x, i = np.array([1, -1, 1], np.float32), kiln.Index("i", 3)
    both, either = run(
        lambda X: [defined(i, (i > 0) & (X[i - 1] > 0)), defined(i, (i == 0) | (X[i - 1] > 0))], x
    )
    assert (list(both), list(either)) == ([False, True, False], [True, True, False])


def test_division_of_sizes_is_true_and_takes_the_type_that_it_meets():
    N = kiln.Size("N")
    X = kiln.input("X", kiln.f64, [N])
    kernel = kiln.compile(kiln.Program([X], [X * (1 / N), X[: N // 2]]))
    scaled, half = kernel(np.ones(3))
    assert (list(scaled), list(half)) == ([1 / 3] * 3, [1])


def test_fma_rounds_once_and_a_product_and_a_sum_twice():
    X, x = kiln.input("X", kiln.f32, [1]), np.float32([1 + 2**-12])
    program = kiln.Program([X], [kiln.fma(X, X, -1), X * X - 1])
    assert [y[0] for y in kiln.compile(program)(x)] == [2**-11 + 2**-24, 2**-11]


def test_functions_are_those_of_the_text_form():
    unary = (
        "abs floor ceil round sqrt rsqrt exp exp2 expm1 log log2 log1p sin cos tanh erf isnan "
        "sigmoid relu silu gelu gelu_tanh"
    ).split()
    counts = {**dict.fromkeys(unary, 1), "min": 2, "max": 2, "pow": 2, "where": 3, "clamp": 3}
    X, i = kiln.input("X", kiln.f32, [3]), kiln.Index("i", 3)
    head = "input X: f32[3]\nindex i < 3\n"
    for name, count in counts.items():
        Y = defined((), getattr(kiln, name)(*(X[n] for n in range(count)))).named("Y")
        text = f"{head}Y() = {name}({', '.join(f'X({n})' for n in range(count))})\noutput Y"
        assert kiln.Program([X], [Y]) == kiln.parse(text)
        whole = getattr(kiln, name)(*[X, 1.0, X][:count])
        assert f"{name}(X(" in str(kiln.Program([X], [whole]))
    for name in "sum prod max_over min_over any all argmax argmin".split():
        Y = defined((), getattr(kiln, name)([i], X[i])).named("Y")
        assert kiln.Program([X], [Y]) == kiln.parse(f"{head}Y() = {name}(i, X(i))\noutput Y")
    for name in "scatter scatter_add scatter_max scatter_min".split():
        Y = getattr(kiln, name)(X, [2 - i], kiln.cast(kiln.f32, i)).named("Y")
        text = f"{head}Y = {name}(X, {{2 - i}}, cast(f32, i))\noutput Y in X"
        assert kiln.Program([X], [Y], in_place=[(Y, X)]) == kiln.parse(text)


def test_numpy_s_scalars_are_literals():
    x = np.array([1, 2], np.float32)
    result = run(lambda X: np.float32(0.5) * X + np.int64(1), x)
    np.testing.assert_array_equal(result, x / 2 + 1, strict=True)


def test_general_reductions_and_scans():
    a, x = np.array([2, 3, 0, 2], np.float32), np.array([1, 2, 3, 4], np.float32)
    t = kiln.Index("t", 4)

    def compose(earlier, later):
        return earlier[0] * later[0], earlier[1] * later[0] + later[1]

    def build(A, X):
        element = [A[t], X[t]]
        return [
            defined(t, kiln.scan(t, element, [1, 0], compose)[1]),
            defined(t, kiln.reverse_scan(t, element, [1, 0], compose)[1]),
            defined((), kiln.reduce(t, element, [1, 0], compose)[1]),
            defined(t, kiln.cumsum(t, X[t])),
            kiln.elementwise("hypot", [A, 4], lambda a, b: a * a + b * b),
        ]

    results = [y.tolist() for y in run(build, a, x)]
    assert results == [[1, 5, 3, 10], [23, 11, 3, 4], 10, [1, 3, 6, 10], [20, 25, 16, 20]]


def test_an_exception_in_a_combiner_passes_through():
    t = kiln.Index("t", 4)
    with pytest.raises(ZeroDivisionError):
        kiln.reduce(t, [t], [0], lambda earlier, later: 1 // 0)


X = kiln.input("X", kiln.f32, [3, 4])
i = kiln.Index("i", 3)
MISTAKES = [
    (lambda: X[i], "X"),
    (lambda: X[i, 0] << 1, "<<"),
    (lambda: X << 1, "<<"),
    (lambda: X @ X, "matmul"),
    (lambda: X + X[1:], "add"),
    (lambda: kiln.Tensor("Y")[i], "Y"),
    (lambda: kiln.Size("not a name"), "not a name"),
    (lambda: kiln.Index("j", 4 / kiln.Size("N")), "extent"),
    (lambda: kiln.softmax(X, axis=2), "softmax"),
    (lambda: kiln.sum(X, axis="0"), "axis is '0'"),
    (lambda: kiln.Program([], [-X]), "X"),
    (lambda: 1 if X[i, 0] > 0 else 2, "choose with kiln.where"),
    (lambda: 0 < i < 2, "choose with kiln.where"),
    (lambda: not X, "choose with kiln.where"),
    (lambda: X[..., 0, ...], "only one"),
    (lambda: X[:, 0, None, :], "the subscript has 3 axes, but X has 2"),
    (lambda: X[True, :], "True or False"),
    (lambda: X[i, :], r"\bi\b"),
    (lambda: X[X, :], "but got a kiln._core.Tensor"),
    (lambda: kiln.var(X, False), "axis is False"),
    (lambda: kiln.transpose(X, 0, 2), "X has no axis 2"),
    (lambda: kiln.pad(X, (1, 2)), "each width is a pair"),
    (lambda: X[i, "j"], "expected an expression or a number, but got a str"),
    (lambda: i + 2**63, "does not fit in i64"),
    (lambda: i + 2**64, "does not fit in i64 or u64"),
    (lambda: kiln.sum([i, 2], i), "expected an Index, but got a int"),
    (lambda: kiln.pad(X, [(1, 1)] * 2, mode="mirror"), "constant, edge, reflect or wrap"),
]


@pytest.mark.parametrize(("mistake", "message"), MISTAKES)
def test_errors_name_the_python_line(mistake, message):
    with refused("program", message) as caught:
        mistake()
    assert str(caught.value).startswith(f"{__file__}:{mistake.__code__.co_firstlineno}:")


def test_errors_name_the_column():
    Y = kiln.Tensor("Y")
    with refused("program", "i") as caught:
        Y[()] = X[i, 0]
    assert str(caught.value).startswith(f"{__file__}:{inspect.currentframe().f_lineno - 1}:9: ")
    with refused("syntax", "^layer.kiln:2:1: "):
        kiln.parse("size N\n$", "layer.kiln")


def test_a_tensor_is_not_iterable():
    with pytest.raises(TypeError, match="not iterable"):
        list(X)
