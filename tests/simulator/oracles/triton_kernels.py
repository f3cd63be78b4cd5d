"""Compiles the Triton kernels that the simulator is checked against, into the folder given."""

# Triton is installed only where this runs, and its kernels' arguments have no Python types.
# mypy: disable-error-code="import-not-found, no-untyped-def, untyped-decorator"

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def gemm(a, b, c, m, n, k, STEP: tl.constexpr):
    """C = A B, all row-major."""
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), c.dtype.element_ty)
    for start in range(0, k, STEP):
        along = start + tl.arange(0, STEP)
        left = tl.load(a + rows * k + along[None, :], (rows < m) & (along[None, :] < k), 0)
        right = tl.load(b + along[:, None] * n + columns, (along[:, None] < k) & (columns < n), 0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def attention(q, k, v, out, keys):
    """Streamed attention with heads of 32, whose weights are powers of two."""
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    head = tl.arange(0, 32)[None, :]
    queries = tl.load(q + rows * 32 + head)
    greatest = tl.full((64,), float("-inf"), tl.float32)
    weight = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 32), tl.float32)
    for start in range(0, keys, 32):
        block = (start + tl.arange(0, 32)[:, None]) * 32 + head
        scores = tl.dot(queries, tl.trans(tl.load(k + block)))
        new_greatest = tl.maximum(greatest, tl.max(scores, 1))
        weights = tl.exp2(scores - new_greatest[:, None])
        rescale = tl.exp2(greatest - new_greatest)
        weight = weight * rescale + tl.sum(weights, 1)
        total = tl.dot(weights.to(queries.dtype), tl.load(v + block), total * rescale[:, None])
        greatest = new_greatest
    tl.store(out + rows * 32 + head, total / weight[:, None])


def write(path: Path, kernel, types: list[str], **constants: int) -> None:
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    # Without this promise Triton uses neither vectors nor cp.async. Only m may be ragged.
    aligned = {
        (index,): [["tt.divisibility", 16]]
        for index, name in enumerate(kernel.arg_names[: len(types)])
        if name != "m"
    }
    compiled = triton.compile(
        ASTSource(kernel, signature, constants, aligned),
        target=GPUTarget("cuda", 80, 32),
        options={"num_warps": 4, "num_stages": 3},
    )
    path.write_text(f"// shared {compiled.metadata.shared}\n{compiled.asm['ptx']}")


def main() -> None:
    folder = Path(sys.argv[1])
    for name, element, total, step in [
        ("f16", "*fp16", "*fp32", 32),
        ("bf16", "*bf16", "*fp32", 32),
        ("tf32", "*fp32", "*fp32", 16),
        ("s8", "*i8", "*i32", 64),
    ]:
        types = [element, element, total, "i32", "i32", "i32"]
        write(folder / f"triton_gemm_{name}.ptx", gemm, types, STEP=step)
    for name, element in [("f16", "*fp16"), ("bf16", "*bf16")]:
        write(folder / f"triton_attention_{name}.ptx", attention, [element] * 3 + ["*fp32", "i32"])


if __name__ == "__main__":
    main()
