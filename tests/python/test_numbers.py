"""Unsigned integers, the math functions and random numbers, against NumPy."""

import math

import numpy as np
import pytest

import kiln
from support import NO_CACHE


def run(inputs, outputs, *arguments):
    return kiln.compile(kiln.Program(inputs, outputs), cache=NO_CACHE)(*arguments)


def test_a_hash_in_u64_is_numpys():
    def mix(x):
        x = (x + 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9
        return x ^ (x >> 31)

    x = kiln.input("x", kiln.u64, [100])
    values = np.arange(100, dtype=np.uint64) << np.uint64(57)
    hashed, ones = run([x], [mix(x), kiln.popcount(kiln.cast(kiln.u32, mix(x)))], values)
    np.testing.assert_array_equal(hashed, mix(values), strict=True)
    assert ones.dtype == np.uint32
    assert list(ones) == [(int(h) % 2**32).bit_count() for h in hashed]


def test_the_functions_have_their_names():
    names = "tan asin acos atan sinh cosh asinh atanh cbrt log10 erfc lgamma trunc isinf"
    x = kiln.input("x", kiln.f64, [1])
    outputs = [getattr(kiln, name)(x) for name in names.split()]
    outputs += [kiln.acosh(x + 1), kiln.hypot(x, kiln.pi), kiln.copysign(x, -1), kiln.sign(x)]
    expected = [float(getattr(math, name)(0.3)) for name in names.split()]
    expected += [math.acosh(1.3), math.hypot(0.3, math.pi), -0.3, 1]
    *results, bits = run([x], [*outputs, kiln.bitcast(kiln.u64, x)], np.array([0.3]))
    assert [float(result[0]) for result in results] == pytest.approx(expected, rel=1e-14)
    assert bits.view(np.float64)[0] == 0.3


def test_random_tensors_are_their_expressions():
    seed = kiln.input("seed", kiln.u64, [])
    i = kiln.Index("i", 12)
    each = kiln.Tensor("each")
    each[i] = kiln.random_normal(kiln.f64, seed[()], i, 5)
    outputs = [
        each,
        kiln.random_normal((3, 4), seed, type=kiln.f64, stream=5),
        kiln.random_bits(12, seed, stream=2),
        kiln.random_uniform(12, seed, stream=2),
        kiln.dropout(kiln.full([12], 1.0), 0.5, seed, stream=2),
    ]
    single, whole, bits, uniform, dropped = run([seed], outputs, 2**64 - 1)
    np.testing.assert_array_equal(whole, single.reshape(3, 4))
    np.testing.assert_array_equal(uniform, (bits >> 8) / 2**24)
    np.testing.assert_array_equal(dropped, 2 * (uniform >= 0.5))
    with pytest.raises(kiln.Error, match="-1 does not fit"):
        run([seed], [each], -1)
