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
    kiln.u64: torch.uint64,
    kiln.u32: torch.uint32,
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


def test_autograd_notices_a_write_to_a_workspace_or_by_a_copy():
    copy = kiln.compile(copier(kiln.f32, rank=2))
    for write in (
        lambda x: copy(torch.ones(3, 5).T, workspace=x),
        lambda x: kiln.copy(torch.zeros(1000), x),
    ):
        x = torch.ones(1000)
        loss = (x * torch.ones(1000, requires_grad=True)).sum()
        write(x)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.parametrize("replace", [torch.Tensor.set_, lambda x, y: setattr(x, "data", y)])
def test_a_call_holds_the_storage_that_it_reads(add, replace):
    # So large that freeing it unmaps it.
    x, ones = torch.ones(1 << 24), np.ones(1 << 24, np.float32)

    class Meddler:
        """Does to an earlier argument what another thread might, at any time in the call."""

        __dlpack__ = ones.__dlpack__

        def __dlpack_device__(self):
            replace(x, torch.zeros(1))
            return 1, 0

    assert (add(x, Meddler()) == 2).all() and x.shape == (1,)


def fake():
    with torch._subclasses.FakeTensorMode():
        return torch.ones(8)[4:]


def with_storage_of(bytes):
    x = torch.ones(8)[4:]
    x.untyped_storage().resize_(bytes)
    return x


class Wrapper(torch.Tensor):
    """As a DTensor is, with an offset into no storage."""

    def __new__(cls):
        return torch.Tensor._make_wrapper_subclass(cls, (4,), strides=(1,), storage_offset=4)

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise NotImplementedError(function)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(4, dtype=torch.complex64),
        lambda: torch.ones(4, dtype=torch.complex64).conj().imag,
        lambda: torch.ones(4).to(torch.float8_e5m2),
        lambda: torch.ones(4, device="meta"),
        lambda: torch.ones(4).to_sparse(),
        lambda: torch.ones(4).to_mkldnn(),
        lambda: torch._efficientzerotensor(4),
        lambda: torch.masked.masked_tensor(torch.ones(4), torch.ones(4) > 0),
        fake,
        lambda: with_storage_of(0),
        lambda: with_storage_of(16),
        lambda: with_storage_of(31),
        Wrapper,
        lambda: torch._efficientzerotensor(8)[4:],
        lambda: torch._to_functional_tensor(torch.ones(8))[4:],
        lambda: torch.nested.nested_tensor([torch.ones(4)]),
        lambda: torch.quantize_per_tensor(torch.ones(4), 0.5, 0, torch.qint8),
    ],
)
def test_a_tensor_whose_memory_is_not_its_values_is_refused(add, make):
    with refused("argument", "input b"):
        add(torch.ones(4), make())
    with refused("argument", "output c"):
        add(torch.ones(4), torch.ones(4), out=make())
    with refused("argument", "the source"):
        kiln.copy(make(), torch.ones(4))


def test_a_view_may_end_where_its_storage_does(add):
    assert add(with_storage_of(32), torch.ones(7)[::2]).tolist() == [2] * 4


def test_vmap_is_refused(add):
    with refused("argument", "input a"):
        torch.vmap(add)(torch.ones(3, 4), torch.ones(3, 4))
