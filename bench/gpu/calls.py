"""Tests of calls from Python, PyTorch, JAX and CuPy. run_tests.py gives each a process.

calls.py NAME
"""

import gc
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from kit import SKIPPED  # isort: split

import numpy as np

import kiln

# Y = scale * X X X, which needs a workspace.
CUBE = """
    size N
    input X: f32[N, N]
    input scale: f32[]
    index i < N, j < N, k < N
    Square(i, j) = sum(k, X(i, k) * X(k, j))
    Y(i, j) = scale() * sum(k, Square(i, k) * X(k, j))
    output Y
"""
SIDE = 48
# Small integers, so that every sum is exact.
VALUES = np.random.default_rng(1).integers(-3, 4, (SIDE, SIDE)).astype(np.float32)
CUBED = VALUES @ VALUES @ VALUES
# About a second of the GPU's clock.
DELAY_CYCLES = 2_000_000_000


def skip(reason: str) -> None:
    print(reason)
    sys.exit(SKIPPED)


def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        return skip(str(error))


def torch_on_gpu() -> Any:
    torch = library("torch")
    if not torch.cuda.is_available():
        skip("PyTorch cannot use this GPU")
    return torch


def cube() -> kiln.Kernel:
    return kiln.compile(kiln.parse(CUBE), "cuda", schedule="Square.in_memory()")


def on_host(array: Any) -> Any:
    values = np.empty_like(VALUES)
    kiln.copy(array, values)
    return values


def test_device_arrays_and_numbers() -> None:
    kernel, x = cube(), kiln.DeviceArray.copy_of(VALUES, "cuda")
    results = [kernel(x, scale) for scale in range(4)]
    for scale, result in enumerate(results):
        np.testing.assert_array_equal(on_host(result), scale * CUBED)


def test_tuning_after_pytorch_is_loaded() -> None:
    library("torch")
    x, program = kiln.DeviceArray.copy_of(VALUES, "cuda"), kiln.parse(CUBE)
    best = kiln.tune(
        program, "cuda", sizes={"N": SIDE}, budget=600.0, progress=lambda at: at.trials < 2
    )
    assert (best.trials, best.faults) == (2, [])
    kernel = kiln.compile(program, "cuda", sizes={"N": SIDE})
    np.testing.assert_array_equal(on_host(kernel(x, 1.0)), CUBED)


def test_pytorch_streams_are_followed_and_not_drained() -> None:
    torch = torch_on_gpu()
    kernel, values = cube(), torch.from_numpy(VALUES).cuda()
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            # The first use of a kernel, Kiln's or PyTorch's, may wait for the GPU to load it.
            for cycles in (1, DELAY_CYCLES):
                x = torch.zeros_like(values)
                torch.cuda.synchronize()
                torch.cuda._sleep(cycles)
                y = kernel(x.copy_(values), 2.0)
                drained = stream.query()
                np.testing.assert_array_equal(y.cpu().numpy(), 2 * CUBED)
            assert not drained, "the call waited for the GPU"


def test_pytorch_gradients_are_captured_while_kernels_are_collected() -> None:
    torch = torch_on_gpu()
    function = library("kiln.torch").Function(kiln.parse(CUBE))
    x = torch.zeros(SIDE, SIDE, device="cuda", requires_grad=True)
    seed = torch.from_numpy(VALUES.T.copy()).cuda()

    def step(cube_of: Callable[..., Any], x: Any) -> tuple[Any, Any]:
        y = cube_of(x, 2.0)
        return y.detach(), torch.autograd.grad(y, x, seed)[0]

    doomed = [cube(), kiln.DeviceArray.copy_of(VALUES, "cuda")]
    doomed.append(doomed[0](doomed[1], 1.0))  # type: ignore[operator]
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step(function, x)
    with torch.cuda.graph(graph, stream=stream):
        results = step(function, x)
        doomed.clear()
        gc.collect()
    x.detach().copy_(torch.from_numpy(VALUES))
    graph.replay()
    expected = step(lambda x, scale: scale * x @ x @ x, x.detach().requires_grad_())
    torch.testing.assert_close(results, expected, rtol=0, atol=0)


def test_jax_arrays() -> None:
    # Otherwise it takes most of the GPU's memory from the tests that run beside it.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = library("jax")
    if jax.default_backend() != "gpu":
        skip("JAX cannot use this GPU")
    kernel, x = cube(), jax.numpy.asarray(VALUES)
    sums = [kernel(x, scale) + 1 for scale in range(20)]
    for scale, result in enumerate(sums):
        np.testing.assert_array_equal(np.asarray(result), scale * CUBED + 1)


def test_cupy_arrays() -> None:
    cupy = library("cupy")
    if not cupy.is_available():
        skip("CuPy cannot use this GPU")
    kernel = cube()
    for stream in (cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)):
        with stream:
            x = cupy.asarray(VALUES)
            sums = [kernel(x, scale) + 1 for scale in range(20)]
            for scale, result in enumerate(sums):
                np.testing.assert_array_equal(result.get(), scale * CUBED + 1)


if __name__ == "__main__":
    tests = {name[5:]: test for name, test in globals().items() if name.startswith("test_")}
    if len(sys.argv) > 1:
        tests[sys.argv[1]]()
    else:
        print("\n".join(tests))
