"""PyTorch's tensors as arguments."""

import numpy as np
import pytest
import torch

import kiln
from support import ADD, NO_CACHE, copier, refused

TYPES = {
    kiln.f64: torch.float64,
    kiln.f32: torch.float32,
    kiln.f16: torch.float16,
    kiln.bf16: torch.bfloat16,
    kiln.i64: torch.int64,
    kiln.i32: torch.int32,
    kiln.i16: torch.int16,
    kiln.u16: torch.uint16,
    kiln.i8: torch.int8,
    kiln.u8: torch.uint8,
    kiln.boolean: torch.bool,
}


@pytest.fixture(scope="module")
def add():
    return kiln.compile(kiln.parse(ADD), torch.device("cpu"), cache=NO_CACHE)


@pytest.mark.parametrize("type", TYPES)
def test_every_type_goes_in_and_comes_back(type):
    x = torch.tensor([0, 1, 2, 100], dtype=TYPES[type])
    y = kiln.compile(copier(type))(x)
    assert y.dtype == x.dtype and y.tolist() == x.tolist()


def test_any_layout_is_read_and_written_where_it_lies():
    copy = kiln.compile(copier(kiln.f32, rank=2))
    x = torch.arange(24.0).reshape(4, 6)
    for view in (lambda x: x, lambda x: x.T, lambda x: x[1:, ::2], lambda x: x[:0]):
        y, expected = torch.zeros(4, 6), torch.zeros(4, 6)
        view(expected)[...] = view(x)
        copy(view(x), out=view(y))
        assert torch.equal(y, expected)
    assert torch.equal(copy(x[1].expand(3, 6)), x[1].expand(3, 6))


def test_inputs_are_not_copied(add):
    # Only the memory itself can be seen to overlap.
    x = torch.arange(9.0)
    with refused("argument", "output c overlaps input a"):
        add(x[1:], torch.ones(8), out=x.numpy()[:-1])


def test_libraries_mix_and_the_first_gives_the_result(add):
    x = np.arange(4, dtype=np.float32)
    assert type(add(x, torch.ones(4))) is np.ndarray
    assert torch.equal(add(torch.ones(4), x), torch.arange(1.0, 5))


def test_results_ignore_the_default_type_and_device(add):
    x = torch.ones(4)
    with torch.device("meta"):
        assert add(x, x).tolist() == [2] * 4


def test_a_gradient_is_not_dropped_silently(add):
    weight = torch.nn.Parameter(torch.ones(4))
    with refused("argument", "input b: it requires a gradient.*kiln.torch.Function"):
        add(torch.ones(4), weight)
    with torch.no_grad():
        assert add(weight, weight).tolist() == [2] * 4
    with torch.inference_mode():
        y = add(weight, weight)
        assert add(y, y, out=torch.empty(4)).tolist() == [4] * 4


def test_autograd_notices_a_write(add):
    x, weight = torch.ones(4), torch.ones(4, requires_grad=True)
    loss = (x * weight).sum()
    add(torch.ones(4), torch.ones(4), out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_autograd_notices_a_write_by_a_call_that_fails():
    text = "input X: f32[4]\ninput at: i64[4]\nindex i < 4\nY(i) = X(at(i))\noutput Y"
    x, weight = torch.ones(4), torch.ones(4, requires_grad=True)
    loss = (x * weight).sum()
    with refused("out_of_bounds", "X"):
        kiln.compile(kiln.parse(text))(torch.zeros(4), torch.tensor([0, 1, 2, 4]), out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def fake():
    with torch._subclasses.FakeTensorMode():
        return torch.ones(4)


def without_storage():
    x = torch.ones(4)
    x.untyped_storage().resize_(0)
    return x


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(4, dtype=torch.complex64),
        lambda: torch.ones(4, dtype=torch.complex64).conj().imag,
        lambda: torch.ones(4, dtype=torch.float8_e5m2),
        lambda: torch.ones(4, device="meta"),
        lambda: torch.ones(4).to_sparse(),
        lambda: torch.ones(4).to_mkldnn(),
        lambda: torch._efficientzerotensor(4),
        lambda: torch.masked.masked_tensor(torch.ones(4), torch.ones(4) > 0),
        fake,
        without_storage,
    ],
)
def test_a_tensor_whose_memory_is_not_its_values_is_refused(add, make):
    with refused("argument", "input b"):
        add(torch.ones(4), make())


def test_vmap_is_refused(add):
    with refused("argument", "input a"):
        torch.vmap(add)(torch.ones(3, 4), torch.ones(3, 4))
