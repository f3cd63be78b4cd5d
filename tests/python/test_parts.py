"""tune and explain of a program that is cut into parts."""

import numpy as np
import pytest

import kiln


def network():
    """Its weights are held by the program."""
    random = np.random.default_rng(0)
    first = x = kiln.input("x", kiln.f32, [8, 32])
    for n in range(16):
        up = kiln.constant(random.normal(0, 0.1, (32, 64)).astype(np.float32), f"up{n}")
        down = kiln.constant(random.normal(0, 0.1, (64, 32)).astype(np.float32), f"down{n}")
        x = x + kiln.relu(x @ up) @ down
    return kiln.Program([first], [x])


@pytest.mark.parametrize("has_examples", [False, True])
def test_tune_reports_each_part(has_examples):
    program, x, seen = network(), np.ones((8, 32), np.float32), []
    untuned = kiln.compile(program)(x)

    def progress(state):
        seen.append(state)
        return state.trials <= len(state.parts)

    result = kiln.tune(program, budget=600, progress=progress, inputs=[x] if has_examples else None)
    assert not result.faults
    assert [part.name for part in result.parts] == [part.name for part in seen[-1].parts]
    assert seen[-1].parts[seen[-1].part].trials == 2
    assert sum(part.trials for part in result.parts) == result.trials
    kernel = kiln.compile(program)
    assert kernel.origin == "tuned"
    np.testing.assert_allclose(kernel(x), untuned, rtol=1e-3, atol=1e-3)


def test_explain_has_one_row_for_equal_steps():
    found = kiln.explain(network())
    assert max(part.count for part in found.parts) > 1
    assert sum(part.share for part in found.parts) == pytest.approx(1)
    assert sum(len(part.groups) for part in found.parts) == len(found.groups)
