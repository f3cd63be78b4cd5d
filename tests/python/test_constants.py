"""Tensors with values, through compiling, binding, tuning and the command line."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import kiln
from support import NO_CACHE, refused

DEVICES = ["cpu", "cuda"]
RANDOM = np.random.default_rng(0)

LOOKUP = """
size N = 5000
constant table: f32[3] = [0.5, -1, 4], at: i32[4] = [2, 0, 1, 2]
input x: f32[N]
index i < N
y(i) = x(i) * table(at(i % 4))
output y
"""


def integers(*shape):
    return RANDOM.integers(-3, 4, shape).astype(np.float32)


def call(kernel, *arrays):
    if kernel.device == kiln.Device.cpu():
        return kernel(*arrays)
    result = kernel(*(kiln.DeviceArray.copy_of(array, kernel.device) for array in arrays))
    here = np.empty(result.shape, np.float32)
    kiln.copy(result, here)
    return here


def layer(weights, bias=None):
    x = kiln.input("x", kiln.f32, [kiln.Size("M"), len(weights)])
    y = x @ kiln.constant(weights, "W")
    return kiln.Program([x], [y]) if bias is None else kiln.Program([x, bias], [y + bias])


@pytest.mark.parametrize("device", DEVICES)
def test_a_kernel_takes_them_from_the_program(device):
    w, x = integers(8, 24), integers(5, 8)
    program = layer(w)
    expected = x @ w
    w[:] = 0
    assert [parameter.name for parameter in program.inputs] == ["x"]
    kernel = kiln.compile(program, device, cache=NO_CACHE)
    np.testing.assert_array_equal(call(kernel, x), expected)
    np.testing.assert_array_equal(call(kernel.bind(), x), expected)
    with refused("argument", r"expected 1 input \(x\), but got 2"):
        call(kernel, x, w)
    with refused("argument", "expected 0 constant inputs, but got 1"):
        kernel.bind(w)


@pytest.mark.parametrize("device", DEVICES)
def test_they_join_the_callers_constant_inputs(device):
    w, b, x = integers(8, 24), integers(24), integers(5, 8)
    kernel = kiln.compile(
        layer(w, kiln.constant_input("b", kiln.f32, [24])), device, cache=NO_CACHE
    )
    np.testing.assert_array_equal(call(kernel, x, b), x @ w + b)
    bound = kernel.bind(b if device == "cpu" else kiln.DeviceArray.copy_of(b, kernel.device))
    np.testing.assert_array_equal(call(bound, x), x @ w + b)
    with refused("argument", r"expected 2 inputs \(x, b\), but got 1"):
        call(kernel, x)
    with refused("argument", r"expected 1 constant input \(b\), but got 0"):
        kernel.bind()


def test_other_values_share_the_code_and_never_the_answers(tmp_path):
    x = integers(5, 8)
    for is_second in (False, True):
        w = integers(8, 24)
        kernel = kiln.compile(layer(w), cache=tmp_path / "cache.db")
        assert kernel.from_cache == is_second
        np.testing.assert_array_equal(kernel(x), x @ w)


def test_each_layer_of_a_large_program_has_its_own():
    x = kiln.input("x", kiln.f32, [kiln.Size("M"), 16])
    y, values = x, integers(3, 16)
    expected = values
    for _ in range(60):
        w = integers(16, 16)
        y = y @ kiln.constant(w) % 7
        expected = expected @ w % 7
    np.testing.assert_array_equal(
        kiln.compile(kiln.Program([x], [y]), cache=NO_CACHE)(values), expected
    )


@pytest.mark.parametrize("type", ["f8", "f4", "f2", "i8", "i4", "i2", "u2", "i1", "u1", "?"])
def test_they_keep_their_type_and_order(type):
    values = np.arange(6).astype(type).reshape(2, 3).T[::-1]
    copy = kiln.transpose(kiln.constant(values))
    result = kiln.compile(kiln.Program([], [copy]), cache=NO_CACHE)()
    assert result.dtype == values.dtype
    np.testing.assert_array_equal(result, values.T)


def test_they_can_be_converted_and_must_be_arrays():
    assert kiln.constant(np.ones(2), type=kiln.bf16).type == kiln.bf16
    for value, narrow in (300, kiln.u8), (-1, kiln.u8), (2.5, kiln.i32), (1e9, kiln.f16):
        with pytest.raises(kiln.Error, match="cannot hold"):
            kiln.constant(np.array([1, value]), type=narrow)
    assert kiln.constant(np.float32(2)).rank == 0
    with refused("argument", "constant K: "):
        kiln.constant([1, 2], "K")
    with refused("argument", "must be in the host's memory"):
        kiln.constant(kiln.DeviceArray.copy_of(integers(2), kiln.Device.cuda()))


def test_large_ones_are_pickled_but_not_printed():
    w = integers(1100, 1000)
    program = layer(w)
    assert len(str(program)) < 1000
    assert pickle.loads(pickle.dumps(program)) == program
    assert kiln.parse(str(program), constants=kiln.constants_of(program)) == program
    np.testing.assert_array_equal(kiln.constants_of(program)["W"], w, strict=True)
    assert kiln.parse(str(program), constants={"W": w + 1}) != program
    with refused("program", "the constant W has no values"):
        kiln.parse(str(program))


@pytest.mark.parametrize("has_example", [False, True])
def test_tune_and_explain_use_the_real_positions(tmp_path, has_example):
    program, x = kiln.parse(LOOKUP), integers(5000)
    options = {"cache": tmp_path / "cache.db", "inputs": [x] if has_example else None}
    kiln.tune(program, budget=1.0, **options)
    assert kiln.explain(program, **options).seconds > 0
    y = kiln.compile(program, cache=options["cache"])(x)
    np.testing.assert_array_equal(y, x * np.resize([4, 0.5, -1, 4], 5000))


def test_the_command_line_needs_no_file_for_them(tmp_path):
    (tmp_path / "lookup.kiln").write_text(LOOKUP)
    np.save(tmp_path / "x.npy", np.ones(5, np.float32))
    for words in (["run", "--in", "x=x.npy", "--out", "y=y.npy"], ["bench"]):
        command = [sys.executable, "-m", "kiln", words[0], "lookup.kiln", *words[1:]]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), [4, 0.5, -1, 4, 4])


def test_arange_and_full_are_numpys():
    N = kiln.Size("N", 7)
    outputs = [kiln.arange(N), kiln.arange(N, 0, -3), kiln.full([2, N], 1.5, kiln.f16)]
    results = kiln.compile(kiln.Program([], outputs), cache=NO_CACHE)()
    expected = [np.arange(7), np.arange(7, 0, -3), np.full([2, 7], 1.5, np.float16)]
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)
