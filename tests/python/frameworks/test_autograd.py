"""kiln.torch.Function."""

import copy
import gc
import re
import weakref

import pytest
import torch

import kiln
import kiln.torch
from support import MATMUL, NO_CACHE, ROOT, refused

CHAIN = "size N\ninput X: f32[N]\nindex i < N\nY(i) = cos(cos(cos(X(i))))\noutput Y"


def leaves(*shapes, dtype=torch.float32):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def saved_by(function, *inputs):
    """The tensors that autograd keeps for a call."""
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        function(*inputs)
    return saved


def test_gradcheck_at_several_sizes():
    function = kiln.torch.Function(kiln.parse(MATMUL.replace("f32", "f64")))
    for m in (3, 1):
        assert torch.autograd.gradcheck(function, leaves((m, 4), (4, 2), dtype=torch.float64))


def test_only_the_gradients_that_are_required_are_paid_for():
    function, (x, w) = kiln.torch.Function(kiln.parse(MATMUL)), leaves((3, 4), (4, 2))
    function(x.detach(), w).sum().backward()
    torch.testing.assert_close(w.grad, x.detach().sum(0)[:, None].expand(4, 2))
    assert [tensor.data_ptr() for tensor in saved_by(function, x.detach(), w)] == [x.data_ptr()]
    assert function(x.detach(), w.detach()).grad_fn is None
    with torch.no_grad():
        assert saved_by(function, x, w) == []


def test_a_chain_saves_one_tensor():
    assert len(saved_by(kiln.torch.Function(kiln.parse(CHAIN)), *leaves(100))) == 1


def test_attention_saves_no_matrix_of_scores():
    T = kiln.Size("T", 512)
    q, k, v = (kiln.input(name, kiln.f32, [T, 8]) for name in "QKV")
    function = kiln.torch.Function(kiln.Program([q, k, v], [kiln.attention(q, k, v, causal=True)]))
    assert max(x.numel() for x in saved_by(function, *leaves(*[(64, 8)] * 3))) == 64 * 8


def test_numbers_integers_and_several_outputs():
    text = """
        size N, Copies
        input scale: f32[]
        input at: i64[N]
        input X: f32[N]
        index i < N, c < Copies
        first() = argmax(i, X(i))
        Y(c, i) = scale() * X(at(i))
        total() = sum(i, X(i) * X(i))
        output first, Y, total
    """
    function = kiln.torch.Function(kiln.parse(text))
    x, at = torch.tensor([1.0, 3, 2], requires_grad=True), torch.tensor([2, 2, 0])
    first, y, total = function(0.5, at, x, sizes={"Copies": 4})
    assert (first, first.requires_grad, y.tolist(), total) == (1, False, [[1, 1, 0.5]] * 4, 14)
    assert torch.autograd.grad(total, x, retain_graph=True)[0].tolist() == [2, 6, 4]
    assert torch.autograd.grad(y.sum() + total, x)[0].tolist() == [4, 6, 8]


def test_a_program_with_no_float_output_records_nothing():
    X = kiln.input("X", kiln.f32, [3])
    function = kiln.torch.Function(kiln.Program([X], [kiln.argmax(X)]))
    assert function(torch.tensor([1.0, 3, 2], requires_grad=True)) == 1


def test_an_output_in_place_leaves_its_input_alone():
    text = "input X: f32[3]\nY = scatter(X, {1}, 9.0)\noutput Y in X"
    function, x = kiln.torch.Function(kiln.parse(text)), torch.ones(3, requires_grad=True)
    assert function(x.detach()).tolist() == function(x).tolist() == [1, 9, 1]
    function(x).sum().backward()
    assert (x.tolist(), x.grad.tolist()) == ([1, 1, 1], [1, 0, 1])


def test_a_change_to_a_saved_tensor_is_noticed():
    (x,) = leaves(4)
    y = kiln.torch.Function(kiln.parse(MATMUL))(changed := 2 * x[None], x[:, None])
    changed.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_saved_output_makes_no_cycle():
    X = kiln.input("X", kiln.f32, [3, 4])
    function = kiln.torch.Function(kiln.Program([X], [kiln.softmax(X)]))
    gc.disable()
    try:
        result = weakref.ref(function(*leaves((3, 4))))
        assert result() is None
    finally:
        gc.enable()


def test_a_second_derivative_is_refused_and_has_a_way_out():
    program, (x,) = kiln.parse(CHAIN), leaves(5)
    with refused("argument", "no second derivative"):
        torch.autograd.grad(kiln.torch.Function(program)(x).sum(), x, create_graph=True)
    ours = kiln.torch.Function(kiln.grad(program))(x, torch.ones(5))
    (theirs,) = torch.autograd.grad(x.cos().cos().cos().sum(), x, create_graph=True)
    torch.testing.assert_close(*(torch.autograd.grad(d.sum(), x) for d in (ours, theirs)))


def test_tuning_serves_the_next_call_and_disturbs_nothing():
    program, (x, w) = kiln.parse(MATMUL), leaves((8, 16), (16, 24))
    function, state = kiln.torch.Function(program, sizes={"K": 16}), torch.get_rng_state()
    function(x, w)
    assert [result.trials >= 1 for result in function.tune(x, w, budget=0.5)] == [True, True]
    assert x.grad is None and torch.equal(torch.get_rng_state(), state)
    passes = function._passes_for([x, w])
    assert (passes.forward.kernel.origin, passes.backward.kernel.origin) == ("tuned", "tuned")
    assert len(function.tune(x.detach(), w.detach(), budget=0.2)) == 1


@pytest.mark.parametrize(("cache", "origin"), [("off", "given"), ("unwritable", "tuned")])
def test_tuning_serves_the_next_call_without_a_cache(cache, origin, tmp_path):
    (tmp_path / "file").touch()
    options = {"off": NO_CACHE, "unwritable": tmp_path / "file" / "cache.db"}[cache]
    function = kiln.torch.Function(kiln.parse(MATMUL), cache=options)
    x, w = leaves((8, 16), (16, 24))
    results = function.tune(x, w, budget=3.0)
    passes = function._passes_for([x, w])
    for step, result in zip((passes.forward, passes.backward), results, strict=True):
        assert (step.kernel.origin, step.kernel.schedule) == (origin, result.schedule)
    torch.testing.assert_close(function(x[:5], w), x[:5] @ w)


def test_tuning_takes_the_sizes_of_a_call():
    text = "size C\ninput X: f32[4]\nindex i < 4, c < C\nY(c, i) = X(i) * c\noutput Y"
    function = kiln.torch.Function(kiln.parse(text))
    assert len(function.tune(*leaves(4), sizes={"C": 3}, budget=0.5)) == 2


def test_fast_math_is_tuned_apart():
    program, inputs = kiln.parse(MATMUL), [torch.ones(8, 16), torch.ones(16, 24)]
    kiln.torch.Function(program, fast_math=True).tune(*inputs, budget=1.0)
    origins = [kiln.compile(program, fast_math=fast).origin for fast in (True, False)]
    assert origins == ["tuned", "default"]


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(3, 2))
        self.product = kiln.torch.Function(kiln.parse(MATMUL))

    def forward(self, x):
        return self.product(x, self.weight)


def test_a_module_trains_and_is_copied():
    layer, target = Layer(), torch.arange(6.0).reshape(3, 2)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.25)
    for _ in range(30):
        optimizer.zero_grad()
        (layer(torch.eye(3)) - target).square().sum().backward()
        optimizer.step()
    torch.testing.assert_close(copy.deepcopy(layer)(torch.eye(3)), target)


@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore:The .grad attribute"
)
def test_inside_torch_compile_and_a_checkpoint():
    product, inputs = kiln.torch.Function(kiln.parse(MATMUL)), leaves((3, 4), (4, 2))

    def model(x, w, product=product):
        return product(x.sin(), w).cos().sum()

    expected = torch.autograd.grad(model(*inputs, torch.matmul), inputs)
    for loss in (
        torch.compile(model, backend="aot_eager")(*inputs),
        torch.utils.checkpoint.checkpoint(model, *inputs, use_reentrant=False),
    ):
        torch.testing.assert_close(torch.autograd.grad(loss, inputs), expected)


def test_mistakes():
    program, (x, w) = kiln.parse(MATMUL), leaves((3, 4), (4, 2))
    for mistake, message in (
        (lambda: kiln.torch.Function(program, sizes={"Q": 1}), "no size called 'Q'; it has M"),
        (lambda: kiln.torch.Function(program, sizes=[1]), "must be a dict"),
        (lambda: kiln.torch.Function(program)(x), r"expected 2 inputs \(X, W\), but got 1"),
        (lambda: kiln.torch.Function(program)(x, [1]), "input W is a list, but must be a tensor"),
        (lambda: kiln.torch.Function(program)(1, 2), "no input is a tensor"),
        (lambda: kiln.torch.Function(program)(x, w.double()), "input W is f32, but"),
        (lambda: kiln.torch.Function(program, sizes={"K": 5})(x, w), "size K is 5"),
    ):
        with refused("argument", message):
            mistake()


def test_the_manual_s_example_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(blocks).replace("budget=10.0", "budget=0.2"), names)
    assert names["weight"].grad.shape == (128, 256)
