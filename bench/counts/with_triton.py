"""The same work in plain Triton. `with_triton.py JSON FOLDER` compiles one kernel into the folder.

The kernels are only compiled and counted, and have never been run.
"""

# Triton is installed only where this runs, and its kernels' arguments have no Python types.
# mypy: disable-error-code="import-not-found, no-untyped-def, untyped-decorator"

import json
import re
import subprocess
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def load_if(pointers, inside, MASKED: tl.constexpr):
    return tl.load(pointers, inside, 0) if MASKED else tl.load(pointers)


@triton.jit
def product(a, b, bias, c, M, N, K, ROWS, COLUMNS, STEP, LAYOUT, EPILOGUE, RAGGED):
    """LAYOUT is as in BLAS, for row-major operands: "NT" has B transposed."""
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    j = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    across = tl.arange(0, STEP)[None, :]
    down = tl.arange(0, STEP)[:, None]
    flips_a: tl.constexpr = LAYOUT == "TN" or LAYOUT == "TT"
    flips_b: tl.constexpr = LAYOUT == "NT" or LAYOUT == "TT"
    left = a + (across * M + i if flips_a else i * K + across)
    right = b + (j * K + down if flips_b else down * N + j)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, K, STEP):
        total = tl.dot(
            load_if(left, (i < M) & (across < K - start), RAGGED),
            load_if(right, (j < N) & (down < K - start), RAGGED),
            total,
        )
        left += STEP * M if flips_a else STEP
        right += STEP if flips_b else STEP * N
    inside = (i < M) & (j < N)
    if EPILOGUE == "residual":
        total += load_if(bias + i * N + j, inside, RAGGED)
    elif EPILOGUE != "none":
        total += load_if(bias + j, j < N, RAGGED)
    if EPILOGUE == "relu":
        total = tl.maximum(total, 0)
    elif EPILOGUE == "gelu":
        total *= tl.sigmoid(total * (1.5957691 + 0.0713548 * total * total))
    tl.store(c + i * N + j, total, inside if RAGGED else None)


@triton.jit
def absorb(scores, values, top, weight, total):
    """One step of an online softmax, in base 2. The scale goes into one FMA for each score."""
    scale = LOG2_E / values.shape[1] ** 0.5
    new_top = tl.maximum(top, tl.max(scores, 1) * scale)
    weights = tl.exp2(scores * scale - new_top[:, None])
    rescale = tl.exp2(top - new_top)
    total = tl.dot(weights.to(values.dtype), values, total * rescale[:, None])
    return new_top, weight * rescale + tl.sum(weights, 1), total


@triton.jit
def attention(q, k, v, out, T, D, ROWS, STEP, MASK, RAGGED):
    """The keys that every query of the block sees have a loop of their own, with no mask."""
    head = tl.program_id(1) * T * D
    first = tl.program_id(0) * ROWS
    i = first + tl.arange(0, ROWS)[:, None]
    d = tl.arange(0, D)[None, :]
    queries = load_if(q + head + i * D + d, i < T, RAGGED)
    top = tl.full((ROWS,), -1e30, tl.float32)
    weight = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, D), tl.float32)
    begin = tl.maximum(first + ROWS - 1024, 0) if MASK == "window" else 0
    clear = T // STEP * STEP if MASK == "none" else first
    for start in range(begin, clear, STEP):
        at = head + (start + tl.arange(0, STEP)[:, None]) * D + d
        scores = tl.dot(queries, tl.load(k + at).T)
        top, weight, total = absorb(scores, tl.load(v + at), top, weight, total)
    before = tl.minimum(begin, ROWS) // STEP
    for step in range(-before, tl.cdiv((T if MASK == "none" else first + ROWS) - clear, STEP)):
        j = (begin if step < 0 else clear) + step * STEP + tl.arange(0, STEP)
        at = head + j[:, None] * D + d
        seen = j[None, :] < T if MASK == "none" else j[None, :] <= i
        if MASK == "window":
            seen &= i - j[None, :] < 1024
        scores = tl.dot(queries, load_if(k + at, j[:, None] < T, RAGGED).T)
        values = load_if(v + at, j[:, None] < T, RAGGED)
        scores = tl.where(seen, scores, float("-inf"))
        top, weight, total = absorb(scores, values, top, weight, total)
    tl.store(out + head + i * D + d, total / weight[:, None], i < T if RAGGED else None)


@triton.jit
def attention_backward(q, k, v, seed, f32_log_total, f32_delta, f32_dq, dk, dv, T, D, STEP):
    """Causal. A block has some keys, and adds its share of the queries' gradient atomically."""
    head = tl.program_id(1) * T
    first = tl.program_id(0) * STEP
    j = first + tl.arange(0, STEP)
    d = tl.arange(0, D)[None, :]
    of_keys = (head + j[:, None]) * D + d
    keys, values = tl.load(k + of_keys), tl.load(v + of_keys)
    d_keys = tl.zeros((STEP, D), tl.float32)
    d_values = tl.zeros((STEP, D), tl.float32)
    for start in range(first, T, STEP):
        i = start + tl.arange(0, STEP)
        of_queries = (head + i[:, None]) * D + d
        queries, seeds = tl.load(q + of_queries), tl.load(seed + of_queries)
        scores = tl.dot(keys, queries.T) / D**0.5 - tl.load(f32_log_total + head + i)[None, :]
        weights = tl.where(j[:, None] <= i[None, :], tl.exp(scores), 0)
        d_values = tl.dot(weights.to(seeds.dtype), seeds, d_values)
        d_weights = tl.dot(values, seeds.T) - tl.load(f32_delta + head + i)[None, :]
        d_scores = (weights * d_weights / D**0.5).to(keys.dtype)
        d_keys = tl.dot(d_scores, queries, d_keys)
        tl.atomic_add(f32_dq + of_queries, tl.dot(d_scores.T, keys), sem="relaxed")
    tl.store(dk + of_keys, d_keys)
    tl.store(dv + of_keys, d_values)


@triton.jit
def decode(q, k, v, i32_table, i32_length, f32_parts, Heads, Group, T, D, SPLITS, STEP, PAGE):
    """One share of one head's keys. Its result ends with the logarithm of its weight."""
    head, split = tl.program_id(0), tl.program_id(1)
    sequence = head // Heads
    g = tl.arange(0, 16)
    d = tl.arange(0, D)[None, :]
    queries = tl.load(q + (head * Group + g[:, None]) * D + d, g[:, None] < Group, 0)
    length = tl.load(i32_length + sequence) if PAGE else T
    share = tl.cdiv(T, SPLITS * STEP) * STEP
    top = tl.full((16,), -1e30, tl.float32)
    weight = tl.zeros((16,), tl.float32)
    total = tl.zeros((16, D), tl.float32)
    for start in range(split * share, tl.minimum(split * share + share, length), STEP):
        j = start + tl.arange(0, STEP)
        if PAGE:
            page = tl.load(i32_table + sequence * (T // PAGE) + j // PAGE, j < length, 0)
            row = (page * PAGE + j % PAGE) * Heads + head % Heads
        else:
            row = head * T + j
        at, inside = row[:, None] * D + d, j[:, None] < length
        scores = tl.dot(queries, tl.load(k + at, inside, 0).T)
        scores = tl.where(j[None, :] < length, scores, float("-inf"))
        top, weight, total = absorb(scores, tl.load(v + at, inside, 0), top, weight, total)
    part = f32_parts + ((head * Group + g) * SPLITS + split) * 2 * D
    tl.store(part[:, None] + d, total / tl.maximum(weight, 1)[:, None], g[:, None] < Group)
    tl.store(part + D, top + tl.log2(weight), g < Group)


@triton.jit
def combine(f32_parts, out, D, SPLITS):
    part = f32_parts + (tl.program_id(0) * SPLITS + tl.arange(0, SPLITS)) * 2 * D
    d = tl.arange(0, D)
    logarithms = tl.load(part + D)
    weights = tl.exp2(logarithms - tl.max(logarithms))
    total = tl.sum(weights[:, None] * tl.load(part[:, None] + d[None, :]), 0)
    tl.store(out + tl.program_id(0) * D + d, total / tl.sum(weights))


@triton.jit
def softmax(x, y, N, WIDTH):
    j = tl.arange(0, WIDTH)
    at = tl.program_id(0) * N + j
    row = tl.load(x + at, j < N, float("-inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(y + at, weights / tl.sum(weights), j < N)


@triton.jit
def add_layernorm(x, residual, gain, bias, y, N, WIDTH):
    j = tl.arange(0, WIDTH)
    at = tl.program_id(0) * N + j
    row = tl.load(x + at, j < N, 0).to(tl.float32) + tl.load(residual + at, j < N, 0)
    centred = tl.where(j < N, row - tl.sum(row) / N, 0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / N + 1e-5)
    tl.store(y + at, normal * tl.load(gain + j, j < N) + tl.load(bias + j, j < N), j < N)


def main() -> None:
    wanted, folder = json.loads(sys.argv[1]), Path(sys.argv[2])
    kernel, sizes = globals()[wanted["kernel"]], wanted["sizes"]
    constants = wanted["constants"] | ({} if wanted["dynamic"] else sizes)

    def type_of(name: str) -> str:
        """A pointer is to the case's element, unless its name starts with another."""
        if name in constants or name in sizes:
            return "constexpr" if name in constants else "i32"
        element = name[:3] if name[:4] in ("f32_", "i32_") else wanted["element"]
        return "*" + re.sub("^f", "fp", element)

    # What Triton would find out from the arguments of a call.
    aligned = {
        (place,): [["tt.divisibility", 16]]
        for place, name in enumerate(kernel.arg_names)
        if name not in constants and sizes.get(name, 0) % 16 == 0
    }
    compiled = triton.compile(
        ASTSource(kernel, {name: type_of(name) for name in kernel.arg_names}, constants, aligned),
        target=GPUTarget("cuda", wanted["capability"], 32),
        options={"num_warps": wanted["warps"], "num_stages": wanted["stages"]},
    )
    cubin = folder / "code.cubin"
    cubin.write_bytes(compiled.asm["cubin"])
    listing = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin])
    amounts = dict(re.findall(r"([A-Z]+):(\d+)", listing.decode()))
    # By then a product may have been cut into slices, so they are counted in the earlier IR.
    sliced = re.findall(r"= (?:tt\.dot|ttng\.warp_group_dot) .*-> (.*)", compiled.asm["ttgir"])
    on_tensor_cores = all("#mma" in result for result in sliced)
    usage = {
        "arguments": kernel.arg_names,
        "threads": 32 * wanted["warps"],
        "registers": int(amounts["REG"]),
        "shared_bytes": compiled.metadata.shared,
        # These kernels have no local arrays, so only spills take stack.
        "spill_bytes": int(amounts["STACK"]),
        "products": [on_tensor_cores] * compiled.asm["ttir"].count("= tt.dot "),
    }
    (folder / "usage.json").write_text(json.dumps(usage))


if __name__ == "__main__":
    main()
