"""PyTorch, Triton and JAX each bring an LLVM. All of them work in one process with Kiln."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import kiln
from support import MATMUL

SCRIPT = f"""
import sys

def use_kiln(n):
    import kiln, numpy as np
    program, x = kiln.parse({MATMUL!r}), np.ones((n, n), np.float32)
    sizes = dict.fromkeys("MKN", n)
    kernel = kiln.compile(program, sizes=sizes)
    assert not kernel.from_cache and (kernel(x, x) == n).all()
    assert kiln.tune(program, sizes=sizes, budget=0.2).trials >= 1

def use_torch(n):
    import torch
    assert (torch.ones(n, n) @ torch.ones(n, n))[0, 0] == n

def use_jax(n):
    import jax, jax.numpy as jnp
    assert jax.jit(lambda x: jnp.exp(x - 1) @ x)(jnp.ones((n, n)))[0, 0] == n

def use_triton(n):
    import triton, triton.language as tl
    from triton.backends.compiler import GPUTarget

    @triton.jit
    def fill(out, N: tl.constexpr):
        tl.store(out + tl.arange(0, N), 1.0)

    source = triton.compiler.ASTSource(fill, dict(out="*fp32", N="constexpr"), dict(N=n))
    assert "st.global" in triton.compile(source, target=GPUTarget("cuda", 80, 32)).asm["ptx"]

for n, name in enumerate(sys.argv[1:]):
    globals()["use_" + name](4 << n)
"""


@pytest.mark.parametrize(
    "order", ["kiln torch triton jax kiln", "jax triton torch kiln jax triton"]
)
def test_each_works_before_and_after_the_others(order, tmp_path):
    script = tmp_path / "all.py"  # Triton reads a function's source.
    script.write_text(SCRIPT)
    ended = subprocess.run(
        [sys.executable, script, *order.split()],
        capture_output=True,
        text=True,
        env={**os.environ, "TRITON_HOME": str(tmp_path)},
    )
    assert ended.returncode == 0, ended.stderr


def test_kiln_neither_lends_nor_borrows_a_symbol_of_llvm():
    mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    libraries = [path for path in mapped if Path(path).name.startswith("libkiln.so")]
    assert libraries
    for path in [*libraries, kiln._core.__file__]:
        symbols = subprocess.check_output(["nm", "--dynamic", path], text=True).splitlines()
        assert [line for line in symbols if "llvm" in line.lower()] == []
