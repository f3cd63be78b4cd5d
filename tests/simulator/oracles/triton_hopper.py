"""Compiles Triton's sm_90a kernels that the simulator is checked against, into the folder given."""

# Triton is installed only where this runs, and its kernels' arguments have no Python types.
# mypy: disable-error-code="import-not-found, no-untyped-def, untyped-decorator"

import math
import os
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia import hopper


@triton.jit
def tma_gemm(a, b, c, k, N: tl.constexpr, STEP: tl.constexpr, FLIPPED: tl.constexpr):
    """C = A B through tensor maps. K runs fastest in both operands, or if FLIPPED in neither."""
    row = tl.program_id(0) * 64
    column = tl.program_id(1) * N
    total = tl.zeros((64, N), tl.float32)
    for start in range(0, k, STEP):
        if FLIPPED:
            total = tl.dot(a.load([start, row]).T, b.load([start, column]), total)
        else:
            total = tl.dot(a.load([row, start]), b.load([column, start]).T, total)
    c.store([row, column], total)


@triton.jit
def copied_gemm(a, b, c, m, n, k, N: tl.constexpr, STEP: tl.constexpr, FLIPPED: tl.constexpr):
    """The same through cp.async, so that Triton computes the swizzled addresses itself."""
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((64, N), tl.float32)
    for start in range(0, k, STEP):
        across = start + tl.arange(0, STEP)[None, :]
        down = start + tl.arange(0, STEP)[:, None]
        left = a + (across * m + rows if FLIPPED else rows * k + across)
        right = b + (down * n + columns if FLIPPED else columns * k + down)
        total = tl.dot(
            tl.load(left, (rows < m) & (across < k), 0),
            tl.load(right, (down < k) & (columns < n), 0),
            total,
        )
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@gluon.jit
def stored_gemm(a, b, c, OF_A: gl.constexpr, OF_B: gl.constexpr):
    """One row-major product of 64 cubed, whose operands are stored in a chosen shared layout."""
    blocked: gl.constexpr = gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0])
    sums: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    rows = gl.arange(0, 64, gl.SliceLayout(1, blocked))[:, None]
    at = rows * 64 + gl.arange(0, 64, gl.SliceLayout(0, blocked))[None, :]
    left = gl.allocate_shared_memory(gl.float16, [64, 64], OF_A, gl.load(a + at))
    right = gl.allocate_shared_memory(gl.float16, [64, 64], OF_B, gl.load(b + at))
    hopper.fence_async_shared()
    total = hopper.warpgroup_mma(left, right, gl.zeros((64, 64), gl.float32, sums), use_acc=False)
    gl.store(c + at, gl.convert_layout(total, blocked))


@triton.jit
def attention(q, k, v, out, keys):
    """Streamed attention with heads of 64, whose weights are powers of two."""
    row = tl.program_id(0) * 64
    queries = q.load([row, 0])
    greatest = tl.full((64,), float("-inf"), tl.float32)
    weight = tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, keys, 32):
        scores = tl.dot(queries, k.load([start, 0]).T)
        new_greatest = tl.maximum(greatest, tl.max(scores, 1))
        weights = tl.exp2(scores - new_greatest[:, None])
        rescale = tl.exp2(greatest - new_greatest)
        weight = weight * rescale + tl.sum(weights, 1)
        total = tl.dot(weights.to(queries.dtype), v.load([start, 0]), total * rescale[:, None])
        greatest = new_greatest
    out.store([row, 0], total / weight[:, None])


@triton.jit
def boxes(source, target, box, first, rest, RANK: tl.constexpr, SIZE: tl.constexpr):
    """Loads a box into `box`, and stores its negation at the same place in `target`."""
    if RANK == 1:
        corner = [first]
    elif RANK == 2:
        corner = [rest, first]
    elif RANK == 3:
        corner = [rest, rest, first]
    elif RANK == 4:
        corner = [rest, rest, rest, first]
    else:
        corner = [rest, rest, rest, rest, first]
    values = source.load(corner)
    tl.store(box + tl.arange(0, SIZE), tl.reshape(values, (SIZE,)))
    target.store(corner, -values)


def write(path: Path, kernel, types: list[str], **constants: object) -> None:
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {
        (index,): [["tt.divisibility", 16]]
        for index, name in enumerate(types)
        if not name.startswith("tensordesc") and kernel.arg_names[index] not in ("first", "rest")
    }
    source = GluonASTSource if kernel is stored_gemm else ASTSource
    compiled = triton.compile(
        source(kernel, signature, constants, aligned),
        target=GPUTarget("cuda", 90, 32),
        options={"num_warps": 4, "num_stages": 3},
    )
    # What a launch needs: each tensor map's swizzle and box, with its fastest side first.
    header = f"// shared {compiled.metadata.shared}\n"
    for tensor in compiled.metadata.tensordesc_meta or []:
        sides = " ".join(str(side) for side in reversed(tensor["block_size"]))
        header += f"// map {tensor['swizzle']} {sides}\n"
    path.write_text(header + compiled.asm["ptx"])


def mapped(element: str, *sides: int) -> str:
    return f"tensordesc<{element}{list(sides)}>"


def main() -> None:
    folder = Path(sys.argv[1])
    # The fastest side of a tile, which is `width`, decides its swizzle.
    for element, width in [("fp16", 16), ("bf16", 32), ("fp16", 64), ("bf16", 256)]:
        for flipped in (False, True):
            name = f"{element.replace('p', '')}_{width}_{'mn' if flipped else 'k'}.ptx"
            step = min(width, 64)
            constants = {"N": width, "STEP": step, "FLIPPED": flipped}
            a, b = ((step, 64), (step, width)) if flipped else ((64, step), (width, step))
            maps = [mapped(element, *a), mapped(element, *b), mapped("fp32", 64, width)]
            write(folder / f"hopper_tma_{name}", tma_gemm, [*maps, "i32"], **constants)
            if width <= 64:
                types = [f"*{element}"] * 2 + ["*fp32"] + ["i32"] * 3
                write(folder / f"hopper_copied_{name}", copied_gemm, types, **constants)
    for element in ("fp16", "bf16"):
        maps = [mapped(element, rows, 64) for rows in (64, 32, 32)] + [mapped("fp32", 64, 64)]
        path = folder / f"hopper_attention_{element.replace('p', '')}.ptx"
        write(path, attention, [*maps, "i32"])
    for sides in [(128,), (8, 8), (2, 8, 16), (2, 2, 8, 32), (2, 2, 2, 8, 4)]:
        types = [mapped("i32", *sides)] * 2 + ["*i32", "i32", "i32"]
        size = math.prod(sides)
        write(folder / f"hopper_boxes_{len(sides)}.ptx", boxes, types, RANK=len(sides), SIZE=size)
    # Without a swizzle, a tile is made of matrices of 8 by 8 that are 128 bytes each.
    bases = [[0, 1], [0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]
    bases += [[0, 8], [0, 16], [0, 32], [8, 0], [16, 0], [32, 0]]
    by_rows = gl.SharedLinearLayout(bases)
    by_columns = gl.SharedLinearLayout([basis[::-1] for basis in bases])
    for name, of_a, of_b in [("k", by_rows, by_columns), ("mn", by_columns, by_rows)]:
        path = folder / f"hopper_stored_{name}.ptx"
        write(path, stored_gemm, ["*fp16", "*fp16", "*fp32"], OF_A=of_a, OF_B=of_b)


if __name__ == "__main__":
    main()
    # Gluon reports its own objects as leaks when Python shuts down.
    os._exit(0)
