"""Calling kernels on NumPy's arrays and on other producers of memory."""

import array
import gc
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest

import kiln
from support import ADD, MATMUL, NO_CACHE, copier, refused

TYPES = {
    kiln.f64: np.float64,
    kiln.f32: np.float32,
    kiln.f16: np.float16,
    kiln.bf16: ml_dtypes.bfloat16,
    kiln.i64: np.int64,
    kiln.i32: np.int32,
    kiln.u64: np.uint64,
    kiln.u32: np.uint32,
    kiln.i16: np.int16,
    kiln.u16: np.uint16,
    kiln.i8: np.int8,
    kiln.u8: np.uint8,
    kiln.boolean: np.bool_,
}


@pytest.fixture(scope="module")
def add():
    return kiln.compile(kiln.parse(ADD), cache=NO_CACHE)


@pytest.fixture(scope="module")
def copy():
    return kiln.compile(copier(kiln.f32, rank=2), cache=NO_CACHE)


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


class OnlyDLPack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__()


class CopyingDLPack(OnlyDLPack):
    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options, copy=True)


@pytest.mark.parametrize("type", TYPES)
def test_every_type_goes_in_and_comes_back(type):
    x = np.array([0, 1, 2, 100], TYPES[type])
    assert kiln.size_of(type) == x.itemsize
    kernel = kiln.compile(copier(type))
    np.testing.assert_array_equal(kernel(x), x, strict=True)
    np.testing.assert_array_equal(kernel(x[::-1], out=np.empty_like(x)), x[::-1], strict=True)


@pytest.mark.parametrize("wrap", [lambda x: x, OnlyDLPack, OldDLPack, memoryview])
@pytest.mark.parametrize(
    "view",
    [lambda x: x, lambda x: x.T, lambda x: x[::-1, ::2], lambda x: x[1:, 2:5], lambda x: x[:0]],
)
def test_any_layout_is_read_and_written_where_it_lies(copy, wrap, view):
    x, y, expected = floats(4, 6), np.zeros((4, 6), np.float32), np.zeros((4, 6), np.float32)
    view(expected)[...] = view(x)
    copy(wrap(view(x)), out=wrap(view(y)))
    np.testing.assert_array_equal(y, expected)


def test_inputs_are_not_copied(add):
    # Only the memory itself can be seen to overlap.
    x = floats(9)
    for wrap in (lambda x: x, OnlyDLPack):
        with refused("argument", "output c overlaps input a"):
            add(wrap(x[1:]), floats(8), out=wrap(x[:-1]))


def test_read_only_and_unaligned_inputs(add):
    broadcast = np.broadcast_to(np.float32(2), (4,))
    unaligned = np.frombuffer(b"x" + floats(4).tobytes(), np.float32, offset=1)
    np.testing.assert_array_equal(add(broadcast, unaligned), floats(4) + 2)
    np.testing.assert_array_equal(add(unaligned, OnlyDLPack(broadcast)), floats(4) + 2)


def test_results_are_of_the_first_input_s_kind(add):
    x = floats(3)
    assert type(add(x, OnlyDLPack(x))) is np.ndarray
    for other in (OnlyDLPack(x), array.array("f", x)):
        result = add(other, x)
        assert (result.type, result.shape, result.device) == (kiln.f32, (3,), kiln.Device.cpu())
        np.testing.assert_array_equal(np.from_dlpack(result), 2 * x, strict=True)
        np.testing.assert_array_equal(add(x, result), 3 * x)


def test_a_large_result_is_aligned_and_writable(add):
    for result in [add(floats(5000), floats(5000)) for _ in range(8)]:
        assert result.ctypes.data % 64 == 0 and result.flags.writeable
        np.testing.assert_array_equal(result, 2 * floats(5000), strict=True)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.broadcast_to(floats(4), (4,)), "output c was given a read-only buffer"),
        (OnlyDLPack(np.broadcast_to(floats(4), (4,))), "output c was given a read-only buffer"),
        (CopyingDLPack(floats(4)), "output c was given a read-only buffer"),
        (np.zeros(4), "output c is f32, but was given a buffer of f64"),
        (floats(5), "size N is 4 .* but 5"),
        ((floats(4), floats(4)), r"expected 1 output \(c\), but got 2"),
        (3.0, "output c: a float is not an array"),
    ],
)
def test_a_wrong_out_is_refused(add, out, message):
    with refused("argument", message):
        add(floats(4), floats(4), out=out)


@pytest.mark.parametrize(
    ("b", "message"),
    [
        ([1.0] * 4, "input b: a list is not an array"),
        (None, "input b: a NoneType is not an array"),
        (1.0, "input b: a float is not an array"),
        (np.zeros(4), "input b is f32, but was given a buffer of f64"),
        (np.zeros(4, np.uint32), "input b is f32, but was given a buffer of u32"),
        (np.zeros(4, np.complex64), "input b: Kiln has no type for its elements"),
        (np.zeros(4, object), "input b: Kiln has no type for its elements"),
        (np.zeros(4, "datetime64[s]"), r"input b: Kiln has no type for NumPy's datetime64\[s\]"),
        (np.zeros(4, ml_dtypes.float8_e5m2), "input b: Kiln has no type for NumPy's float8_e5m2"),
        (np.zeros(4, np.dtype("f4").newbyteorder()), "input b: its byte order"),
        (np.zeros(4, np.dtype(ml_dtypes.bfloat16).newbyteorder()), "input b: its byte order"),
        (np.zeros(4, "f4,u1")["f0"], "input b: a stride of 5 bytes"),
        (np.ma.masked_equal(floats(4), 1), "input b: a kernel would ignore its mask"),
        (np.zeros((1,) * 9, np.float32), "input b: a tensor has at most 8 dimensions"),
        (OnlyDLPack(np.zeros(4, object)), "input b: DLPack cannot export it"),
    ],
)
def test_a_wrong_input_is_refused(add, b, message):
    with refused("argument", message):
        add(floats(4), b)


def test_a_wrong_count_of_inputs_is_refused(add):
    for inputs in ([], [floats(4)], [floats(4)] * 3):
        with refused("argument", rf"expected 2 inputs \(a, b\), but got {len(inputs)}"):
            add(*inputs)


def test_a_call_keeps_no_reference(add):
    x = floats(4)
    wrapped, before = OnlyDLPack(x), sys.getrefcount(x)
    add(x, wrapped, out=floats(4))
    with refused("argument", "read-only"):
        add(x, wrapped, out=np.broadcast_to(floats(4), (4,)))
    gc.collect()
    assert sys.getrefcount(x) == before
    result = weakref.ref(add(x, x))
    assert result() is None


def test_numbers_serve_for_inputs_of_rank_0():
    text = "input s: f16[]\ninput n: u8[]\nY() = s() * n()\noutput Y"
    kernel = kiln.compile(kiln.parse(text))
    assert kernel(0.5, 255) == 127.5
    assert kernel(np.float16(2), np.array(3, np.uint8)) == 6
    assert kernel(np.float64(2), True) == 2
    for n, message in ((256, "256 does not fit"), (-1, "not fit"), (2**70, "fit"), (1.0, "float")):
        with refused("argument", f"input n is u8, but .*{message}"):
            kernel(1, n)


def test_several_outputs_and_one_in_place():
    text = """
        input Keys: f32[4]
        input at: i32[]
        index i < 4
        Next = scatter(Keys, {at()}, 9.0)
        total() = sum(i, Keys(i))
        output Next in Keys
        output total
    """
    program = kiln.parse(text)
    assert [(y.name, y.rank, y.in_place) for y in program.outputs] == [
        ("Next", 1, 0),
        ("total", 0, None),
    ]
    kernel, keys = kiln.compile(program), floats(4)
    following, total = kernel(keys, 1)
    assert (list(following), total, list(keys)) == ([0, 9, 2, 3], 6, [0, 1, 2, 3])
    kernel(keys, 2, out=[keys, total])
    assert list(keys) == [0, 1, 9, 3]
    with refused("out_of_bounds", "Next|Keys"):
        kernel(keys, 4)


def test_bind_keeps_its_own_copy():
    kernel = kiln.compile(kiln.parse(MATMUL.replace("input W", "input const W")))
    x, w = floats(2, 3), floats(3, 4)
    expected, bound = x @ w, kernel.bind(w)
    w[...] = 0
    np.testing.assert_array_equal(bound(x), expected)
    assert bound.output_shapes(x) == [(2, 4)]
    assert repr(bound) == "<kiln.Kernel (X) -> Y on cpu>"


def test_sizes_of_a_call():
    N = kiln.Size("N")
    i, Y = kiln.Index("i", N), kiln.Tensor("Y")
    Y[i] = i
    kernel = kiln.compile(kiln.Program([], [Y]))
    np.testing.assert_array_equal(kernel(sizes={N: 3}), np.arange(3), strict=True)
    assert list(kernel(sizes={"N": np.int32(2)}, threads=1)) == [0, 1]
    for sizes, message in (({"N": 2.0}, "size N is 2.0"), ([2], "a dict"), ({2: 2}, "by a Size")):
        with refused("argument", message):
            kernel(sizes=sizes)


def test_a_workspace_of_the_caller_s(copy):
    x = floats(3, 5).T
    needed = copy.workspace_bytes(x)
    assert needed >= x.nbytes and copy.workspace_bytes(x, out=floats(3, 5).T) > needed
    workspace = bytearray(needed)
    np.testing.assert_array_equal(copy(x, workspace=workspace), x)
    assert x.tobytes() in workspace
    with refused("argument", f"the workspace has 8 bytes, but this call needs {needed}"):
        copy(x, workspace=bytearray(8))
    with refused("argument", "the workspace must be dense, writable and on cpu"):
        copy(x, workspace=bytes(needed))


def test_a_device_array_is_copied_only_on_request():
    original = kiln.DeviceArray.copy_of(floats(2, 3), "cpu")
    views = [np.from_dlpack(original, copy=copy) for copy in (None, False, True)]
    views.append(np.from_dlpack(original, device="cpu", copy=True))
    kiln.copy(-floats(2, 3), original)
    assert [view[1, 2] for view in views] == [-5, -5, 5, 5]
    with refused("argument", "read-only"):  # The capsule says that it is a copy.
        kiln.copy(floats(2, 3), CopyingDLPack(original))
    with pytest.raises(BufferError, match="dl_device"):
        original.__dlpack__(dl_device=(4, 0))


def test_more_arguments_than_a_call_keeps_on_its_stack():
    inputs = [kiln.input(f"x{n}", kiln.i32, [2] * (n % 2)) for n in range(60)]
    values = [np.full(2, n, np.int32) if n % 2 else n for n in range(60)]
    assert kiln.compile(kiln.Program(inputs, [sum(inputs)]))(*values).tolist() == [1770] * 2


def test_devices():
    assert kiln.Device.cuda(1) != kiln.Device.cuda() == kiln.Device.cuda(0)
    assert (str(kiln.Device.cuda(1)), kiln.Device.cuda(1).kind) == ("cuda:1", "cuda")
    for name in ("gpu", "cuda:", "cuda:-1", "cuda:1x", 0):
        with refused("argument", "must be cpu, cuda or cuda:N"):
            kiln.compile(kiln.parse(ADD), name)


def test_files_of_several_arrays(tmp_path):
    path = tmp_path / "all.npz"
    np.savez(path, x=floats(3, 4), waves=np.zeros(2, np.complex64))
    listed = [(array.name, array.type, array.shape) for array in kiln.list_arrays(path)]
    assert listed == [("x", kiln.f32, (3, 4)), ("waves", None, ())]
    for x in (kiln.load_array(path, name="x"), kiln.load_array(f"{path}:x")):
        np.testing.assert_array_equal(x, floats(3, 4), strict=True)


def test_arrays_in_files(tmp_path):
    path = tmp_path / "x.npy"
    kiln.save_array(path, floats(3, 4).T)
    np.testing.assert_array_equal(np.load(path), floats(3, 4).T, strict=True)
    np.testing.assert_array_equal(kiln.load_array(path), floats(3, 4).T, strict=True)
    narrow = kiln.load_array(str(path), type=kiln.bf16)
    np.testing.assert_array_equal(narrow, floats(3, 4).T.astype(ml_dtypes.bfloat16), strict=True)
    assert narrow.flags.writeable
    with refused("io", r"missing\\xff.npy"):
        kiln.load_array(tmp_path / "missing\udcff.npy")
