"""JAX's arrays as arguments."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kiln
from support import ADD, MATMUL, NO_CACHE, copier, refused

TYPES = {
    kiln.f64: "float64",
    kiln.f32: "float32",
    kiln.f16: "float16",
    kiln.bf16: "bfloat16",
    kiln.i64: "int64",
    kiln.i32: "int32",
    kiln.u64: "uint64",
    kiln.u32: "uint32",
    kiln.i16: "int16",
    kiln.u16: "uint16",
    kiln.i8: "int8",
    kiln.u8: "uint8",
    kiln.boolean: "bool",
}


@pytest.fixture(scope="module")
def add():
    return kiln.compile(kiln.parse(ADD), cache=NO_CACHE)


@pytest.mark.parametrize("type", TYPES)
def test_every_type_goes_in_and_comes_back(type):
    with jax.enable_x64(True):
        x = jnp.array([0, 1, 2, 100], TYPES[type])
        y = kiln.compile(copier(type))(x)
    assert isinstance(y, jax.Array) and y.dtype == TYPES[type] and y.tolist() == x.tolist()


def test_a_result_of_64_bits_is_not_narrowed():
    X = kiln.input("X", kiln.i32, [4])
    kernel = kiln.compile(kiln.Program([X], [kiln.sum(X), kiln.cast(kiln.f64, X) + 0.5]))
    total, halves = kernel(jnp.full(4, 2**30))
    assert (total.tolist(), halves.tolist()) == (2**32, [2**30 + 0.5] * 4)
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize("transform", [jax.vmap, jax.grad, jax.jacfwd, jax.checkpoint])
def test_every_transform_is_refused(add, transform):
    with refused("argument", "input a: .*jax.pure_callback"):
        transform(lambda x: add(x, x).sum())(jnp.ones(4))


def test_an_input_is_not_copied(add):
    x = jnp.arange(16.0)
    alias = np.ctypeslib.as_array(
        (np.ctypeslib.ctypes.c_float * 16).from_address(x.unsafe_buffer_pointer())
    )
    with refused("argument", "output c overlaps input a"):
        add(x, jnp.ones(16), out=alias)


def test_a_result_is_not_copied():
    result = kiln.DeviceArray("cpu", kiln.f32, [100])
    assert jnp.from_dlpack(result).unsafe_buffer_pointer() == np.from_dlpack(result).ctypes.data


@pytest.mark.parametrize("type", [kiln.f32, kiln.bf16])
def test_a_call_waits_for_work_that_jax_has_only_dispatched(type):
    copy = kiln.compile(copier(type, rank=2))
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 30, lambda _, y: y @ x / 256, x))
    x = jnp.ones((256, 256), TYPES[type])
    assert (copy(slow(x)) == 1).all()


def test_empty_and_rank_0_results():
    product = kiln.compile(kiln.parse(MATMUL))
    assert product(jnp.ones((0, 2)), jnp.ones((2, 3))).shape == (0, 3)
    assert kiln.compile(copier(kiln.f32, rank=0))(jnp.float32(3)) == 3


def test_an_array_is_never_written(add):
    x = jnp.ones(4)
    with refused("argument", "output c was given a read-only buffer"):
        add(x, x, out=jnp.zeros(4))


def test_a_tracer_and_a_deleted_array_are_refused(add):
    x = jnp.ones(4)
    with refused("argument", "input a: .*jax.pure_callback"):
        jax.jit(add)(x, x)
    x.delete()
    with refused("argument", "input a: .*deleted"):
        add(x, x)


def test_a_callback_serves_under_jit(add):
    twice = jax.jit(lambda x: jax.pure_callback(add, x, x, x) + 1)
    assert twice(jnp.arange(4.0)).tolist() == [1, 3, 5, 7]
