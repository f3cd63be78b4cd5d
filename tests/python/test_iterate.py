"""Loops as Python writes them, against NumPy."""

import pickle

import numpy as np
import pytest

import kiln

N, T = kiln.Size("N"), kiln.Size("T")
A = kiln.input("A", kiln.f64, [N])
X = kiln.input("X", kiln.f64, [T, N])
i, t = kiln.Index("i", N), kiln.Index("t", T)
a = np.linspace(0.1, 1, 5)
x = np.linspace(-1, 1, 35).reshape(7, 5)


def recurrence():
    def step(h, history, count):
        h = kiln.tanh(h * A + X[t, :])
        return h, kiln.scatter(history, [t, i], h[i]), count[()] + 1

    return kiln.iterate(t, (A, kiln.full([T, N], 0), 0), step)


def states(a, x):
    h = [a]
    for row in x:
        h.append(np.tanh(h[-1] * a + row))
    return np.array(h[1:])


def test_several_tensors_are_carried_and_pickled():
    program = kiln.Program([A, X], list(recurrence()))
    assert pickle.loads(pickle.dumps(program)) == program
    last, history, count = kiln.compile(program)(a, x)
    np.testing.assert_allclose(history, states(a, x), rtol=1e-12)
    np.testing.assert_array_equal(last, history[-1])
    assert count == 7


def test_until_ends_after_its_step():
    def halve(u):
        kiln.until(kiln.amax(u) < 0.3)
        return u / 2

    program = kiln.Program([A, X], [kiln.iterate(t, A, halve)])
    np.testing.assert_array_equal(kiln.compile(program)(a, x), a / 8)


def test_a_gradient_goes_through_the_steps():
    program = kiln.Program([A, X], [kiln.sum(recurrence()[1])])
    d_a, _ = kiln.compile(kiln.grad(program))(a, x, np.array(1.0))
    slopes = (states(a + 1e-6, x) - states(a - 1e-6, x)).sum(0) / 2e-6
    np.testing.assert_allclose(d_a, slopes, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda u: None, "must return the next values"),
        (lambda u: "u", "a next value is a str"),
        (lambda u: (u, u), "one next value for each of the 1 carried, but gives 2"),
        (lambda u: X, r"next value has the shape \[T, N\]"),
        (lambda u: u + kiln.sum(t, X[t, 0]), "t counts the steps of the loop at .*test_iterate"),
    ],
)
def test_a_wrong_body_is_refused(body, message):
    with pytest.raises(kiln.Error, match=message):
        kiln.iterate(t, A, body)


def test_an_exception_closes_the_loop():
    with pytest.raises(ZeroDivisionError):
        kiln.iterate(t, A, lambda u: 1 / 0)
    with pytest.raises(kiln.Error, match="only in the body"):
        kiln.until(True)
