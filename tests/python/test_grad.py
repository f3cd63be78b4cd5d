"""The forms of differentiation. frameworks/ compares gradients with PyTorch's."""

import numpy as np
import pytest

import kiln
from support import MATMUL, refused

x = np.arange(6, dtype=np.float32).reshape(2, 3)
w = np.arange(12, dtype=np.float32).reshape(3, 4)
seed = np.arange(8, dtype=np.float32).reshape(2, 4)


def names(parameters):
    return [parameter.name for parameter in parameters]


def test_grad_and_value_and_grad():
    program = kiln.parse(MATMUL)
    assert names(kiln.grad(program).outputs) == ["d_X", "d_W"]
    both = kiln.value_and_grad(program, inputs=[kiln.Tensor("W"), "X"], outputs=["Y"])
    results = [result.tolist() for result in kiln.compile(both)(x, w, seed)]
    assert results == [(x @ w).tolist(), (x.T @ seed).tolist(), (seed @ w.T).tolist()]


def test_forward_and_backward():
    forward, backward = kiln.forward_and_backward(kiln.parse(MATMUL), inputs=["W"])
    assert (names(forward.outputs), names(backward.inputs)) == (["Y"], ["X", "d_Y"])
    np.testing.assert_array_equal(kiln.compile(backward)(x, seed), x.T @ seed)


def test_the_gradients_of_a_tensor_are_tensors():
    X, W = kiln.input("X", kiln.f32, x.shape), kiln.input("W", kiln.f32, w.shape)
    (d_W,) = kiln.grad(X @ W, [W])
    step = kiln.compile(kiln.Program([X, W], [W - 0.5 * d_W]))
    np.testing.assert_array_equal(step(x, w), w - 0.5 * x.T @ np.ones((2, 4)))


def test_mistakes():
    program = kiln.parse(MATMUL)
    with refused("program", "no input called Z; its float inputs are: X, W"):
        kiln.grad(program, inputs=["Z"])
    with refused("program", "outputs is empty"):
        kiln.grad(program, outputs=[])
    with pytest.raises(TypeError, match="inputs is a list of names"):
        kiln.grad(program, inputs="XW")
