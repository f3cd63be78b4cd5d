"""Under PyTorch's tracers, modes and transforms, a call gives the answer or a refusal."""

import io

import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import kiln
import kiln.torch
from support import NO_CACHE, refused

# PyTorch has deprecated some of these tracers.
pytestmark = pytest.mark.filterwarnings("ignore")

SQUARE = kiln.parse("size N\ninput X: f32[N]\nindex i < N\nY(i) = X(i) * X(i)\noutput Y")
KERNEL = kiln.compile(SQUARE, cache=NO_CACHE)
FUNCTION = kiln.torch.Function(SQUARE, cache=NO_CACHE)


class Residual(torch.nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f = f

    def forward(self, x):
        return x + self.f(x)


@pytest.fixture(params=["kernel", "out", "function", "recorded function"])
def case(request):
    """A module that computes x + x * x, and an input for it."""
    f = {"kernel": KERNEL, "out": lambda x: KERNEL(x, out=torch.empty_like(x))}
    x = torch.arange(4.0, requires_grad=request.param == "recorded function")
    return Residual(f.get(request.param, FUNCTION)), x


def onnx_export(model, x):
    torch.onnx.export(model, (x,), io.BytesIO(), dynamo=False)


TRACERS = {
    "make_fx": lambda model, x: make_fx(model)(x),
    "make_fx, before dispatch": lambda model, x: make_fx(model, pre_dispatch=True)(x),
    "make_fx, fake": lambda model, x: make_fx(model, tracing_mode="fake")(x),
    "make_fx, symbolic": lambda model, x: make_fx(model, tracing_mode="symbolic")(x),
    "export": lambda model, x: torch.export.export(model, (x,), strict=False).module(),
}
if hasattr(torch.jit, "trace"):
    TRACERS["jit.trace"] = torch.jit.trace


@pytest.mark.parametrize("tracer", [*TRACERS.values(), onnx_export], ids=[*TRACERS, "onnx"])
def test_a_tracer_is_refused(case, tracer):
    model, x = case
    with refused("argument", "input X: .*(is tracing|__torch_dispatch__)"):
        tracer(model, x)
    assert model(x).tolist() == [0, 2, 6, 12]


def test_a_traced_backward_pass_or_copy_is_refused():
    x = torch.arange(4.0, requires_grad=True)
    y = FUNCTION(x)
    with refused("argument", "is tracing"):
        make_fx(lambda seed: torch.autograd.grad(y, x, seed))(torch.ones(4))
    with refused("argument", "is tracing"):
        make_fx(lambda source: kiln.copy(source, torch.empty(4)))(torch.ones(4))


@torch.library.custom_op("kiln_tests::square", mutates_args=())
def square(x: torch.Tensor) -> torch.Tensor:
    return KERNEL(x)


square.register_fake(lambda x: torch.empty_like(x))


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_custom_operator_can_be_traced(tracer):
    traced = TRACERS[tracer](Residual(square), torch.ones(4))
    assert traced(torch.arange(4.0)).tolist() == [0, 2, 6, 12]


def test_torch_compile_gives_the_answer(case):
    model, x = case
    torch.compiler.reset()
    compiled = torch.compile(model, backend="aot_eager")
    assert compiled(x).tolist() == [0, 2, 6, 12]
    assert compiled(x + 1).tolist() == [2, 6, 12, 20]


def test_a_mode_that_only_looks_on_gets_the_answer(case):
    model, x = case
    for mode in (FlopCounterMode(display=False), torch.device("cpu")):
        with mode:
            y = model(x)
            assert y.tolist() == [0, 2, 6, 12]
            if x.requires_grad:
                x.grad = None
                y.sum().backward()
                assert x.grad.tolist() == [1, 3, 5, 7]


def test_a_tangent_is_not_dropped(case):
    model, x = case
    with forward_ad.dual_level():
        assert model(x).tolist() == [0, 2, 6, 12]
        with refused("argument", "has a tangent"):
            model(forward_ad.make_dual(x, torch.ones(4)))


def test_a_tangent_of_an_output_or_a_seed_is_not_left_stale():
    x = torch.arange(4.0, requires_grad=True)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.ones(4), torch.ones(4))
        with refused("argument", "output Y: it has a tangent"):
            KERNEL(torch.ones(4), out=dual)
        with refused("argument", "has a tangent"):
            torch.autograd.grad(FUNCTION(x), x, dual)


TRANSFORMS = {
    "vmap": lambda model, x: torch.vmap(model)(x.expand(2, 4)),
    "jvp": lambda model, x: torch.func.jvp(model, (x,), (x,)),
    "jacfwd": lambda model, x: torch.func.jacfwd(model)(x),
    "jacrev": lambda model, x: torch.func.jacrev(model)(x),
    "grad": lambda model, x: torch.func.grad(lambda x: model(x).sum())(x),
    "linearize": lambda model, x: torch.func.linearize(model, x),
    "functionalize": lambda model, x: torch.func.functionalize(lambda x: model(x[1:]))(x),
    "meta": lambda model, x: model(x.to("meta")[1:]),
    "symbolic_trace": lambda model, x: torch.fx.symbolic_trace(model),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_transform_is_refused(case, transform):
    with refused("argument", "input|meta"):
        TRANSFORMS[transform](*case)
