"""Combiners that are associative, that are marked so, and that are not."""

import numpy as np
import pytest

import kiln


def scanned(combine):
    x = kiln.input("x", kiln.f32, [100])
    t = kiln.Index("t", 100)
    y = kiln.Tensor("y")
    y[t] = kiln.scan(t, [x[t]], [0], combine)[0]
    return kiln.Program([x], [y])


def runs_in_order(program):
    return "runs in order" in str(kiln.explain(program, measure=False))


def test_a_combiner_that_is_not_associative_gives_the_loops_answer():
    program = scanned(lambda p, q: [0.5 * p[0] + q[0]])
    x = np.arange(100, dtype=np.float32) % 7
    state, expected = np.float32(0), []
    for element in x:
        state = np.float32(0.5) * state + element
        expected.append(state)
    assert np.array_equal(kiln.compile(program)(x), expected)
    assert runs_in_order(program)


def test_a_mark_lets_a_combiner_be_regrouped():
    def length(p, q):
        return [kiln.sqrt(p[0] * p[0] + q[0] * q[0])]

    marked = scanned(kiln.associative(length))
    assert "associative (p, q)" in str(marked)
    assert not runs_in_order(marked)
    assert runs_in_order(scanned(length))


def test_a_false_mark_is_refused():
    with pytest.raises(kiln.Error, match="marked associative, but is not"):
        scanned(kiln.associative(lambda p, q: [p[0] - q[0]]))
