"""Facts about sizes, at compile, at bind and at each call."""

import subprocess
import sys

import numpy as np
import pytest

import kiln
from support import NO_CACHE, refused


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def with_positions():
    T = kiln.Size("T")
    kiln.require((T >= 1) & (T <= 100))
    x = kiln.input("x", kiln.f32, [T, 64])
    return kiln.Program([x], [x + kiln.constant(counting(100, 64))[:T]])


def test_a_bound_is_checked_at_each_call():
    kernel = kiln.compile(with_positions(), cache=NO_CACHE)
    for rows in (1, 37, 100):
        np.testing.assert_array_equal(kernel(counting(rows, 64)), 2 * counting(rows, 64))
    with refused(
        "argument", r"test_facts.py:\d+.*requires T <= 100, but T is 101 by dimension 0 of x"
    ):
        kernel(counting(101, 64))
    with refused("argument", "requires T >= 1, but T is 0"):
        kernel.output_shapes(counting(0, 64))


@pytest.mark.parametrize("option", ["sizes", "typical_sizes"])
def test_a_given_size_is_checked_at_compile(option):
    with refused("argument", "requires T <= 100, but T is 200 as a"):
        kiln.compile(with_positions(), cache=NO_CACHE, **{option: {"T": 200}})


HEADS = """
size D = 128, H = 2, T
require D == H * 64, T <= D
input const w: f32[D]
input x: f32[T]
index h < H, d < 64, t < T
y(h) = sum(d, w(h * 64 + d)) + sum(t, x(t) * w(t))
output y
"""


def test_an_equality_settles_a_size_before_its_declaration_does():
    kernel = kiln.compile(kiln.parse(HEADS), cache=NO_CACHE)
    w, x = counting(192), counting(150)
    expected = w.reshape(3, 64).sum(1) + x @ x
    np.testing.assert_array_equal(kernel(w, x), expected)
    np.testing.assert_array_equal(kernel.bind(w)(x), expected)
    with refused("argument", "requires D == H \\* 64, but D is 192 by .* and H is 2 in the call"):
        kernel(w, x, sizes={"H": 2})
    with refused("argument", "requires T <= D, but T is 150 by .* and D is 64 by dimension 0 of w"):
        kernel.bind(counting(64))(x)


def test_what_constants_break_is_refused_at_bind():
    kernel = kiln.compile(kiln.parse(HEADS), cache=NO_CACHE)
    with refused("argument", "<text>:3:9: .* D == H \\* 64, which cannot hold if D is 100 by"):
        kernel.bind(counting(100))


def test_facts_that_cannot_hold_together_are_refused_at_compile():
    program = kiln.parse(HEADS.replace("T <= D", "T <= D, H <= 4"))
    with refused("argument", "cannot hold beside its other facts if T is 300 as a constant"):
        kiln.compile(program, sizes={"T": 300}, cache=NO_CACHE)


def test_equal_sizes_may_come_from_constants_or_from_calls():
    S, T = kiln.Size("S"), kiln.Size("T")
    kiln.require(S == T)
    w, x = kiln.constant_input("w", kiln.f32, [S, 40]), kiln.input("x", kiln.f32, [3, T])
    kernel = kiln.compile(kiln.Program([w, x], [x @ w]), cache=NO_CACHE)
    for depth in (5, 130):
        a, b = counting(3, depth) % 5, counting(depth, 40) % 3
        np.testing.assert_array_equal(kernel(b, a), a @ b)
        np.testing.assert_array_equal(kernel.bind(b)(a), a @ b)


def test_the_parts_of_a_large_program_share_them():
    D, H, T = kiln.Size("D"), kiln.Size("H"), kiln.Size("T")
    kiln.require((D == H * 4) & (T <= 9))
    x, w = kiln.input("x", kiln.f32, [T, D]), kiln.input("w", kiln.f32, [4, 4])
    y, values, weights = x, counting(5, 12) % 3, counting(4, 4) % 5
    expected = values
    for _ in range(40):
        y = kiln.reshape(kiln.reshape(y, [T, H, 4]) @ w, [T, D]) % 7
        expected = (expected.reshape(5, 3, 4) @ weights).reshape(5, 12) % 7
    kernel = kiln.compile(kiln.Program([x, w], [y]), cache=NO_CACHE)
    np.testing.assert_array_equal(kernel(values, weights), expected)
    with refused("argument", "requires T <= 9"):
        kernel(counting(10, 12), weights)


def test_only_a_comparison_of_sizes_is_a_fact():
    T = kiln.Size("T", 8)
    with refused("program", "test_facts.py.*a fact must compare sizes"):
        kiln.require(T % 4)
    with refused("program", "integer arithmetic on sizes"):
        kiln.require(T / 4 == 2)
    with refused("program", "cannot hold with the declared T = 8"):
        kiln.require(T > 8)


def test_on_the_command_line_a_size_follows_those_that_it_equals(tmp_path):
    (tmp_path / "heads.kiln").write_text(HEADS)
    for options, present, absent in (
        (["--size", "D=256"], "D = 256, H = 4", "int64_t H"),
        (["--dynamic", "H"], "int64_t D", "constants of the kernel"),
    ):
        command = [sys.executable, "-m", "kiln", "export", "heads.kiln", *options]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        header = (tmp_path / "heads.h").read_text()
        assert present in header
        assert absent not in header


def test_tune_and_explain_keep_to_them():
    program = with_positions()
    with refused("argument", "requires T <= 100"):
        kiln.tune(program, typical_sizes={"T": 101}, budget=1.0)
    kiln.tune(program, typical_sizes={"T": 90}, budget=1.0)
    kernel = kiln.compile(program)
    np.testing.assert_array_equal(kernel(counting(100, 64)), 2 * counting(100, 64))
    assert "T = 100" in str(kiln.explain(program, cache=NO_CACHE, measure=False))
