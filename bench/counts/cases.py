"""The programs that are counted, with their limits and Triton's kernels for the same work.

A case that has the name of one of the GPU kit's is that program at the kit's sizes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import suite
from builds import Target, TritonLaunch

import kiln

Sizes = dict[str, int]


@dataclass(frozen=True)
class Case:
    program: Callable[[], kiln.Program]
    sizes: Sizes
    # Which measures apply, besides spills.
    kind: Literal["product", "attention", "rows", "backward", "decoding", "other"] = "other"
    triton: Callable[[Target], list[TritonLaunch]] = lambda target: []
    # The most overhead, on mma.sync and on wgmma; instructions an element; or backward products.
    limit: float | None = None
    wgmma_limit: float | None = None
    # The schedule that asks for mma.sync on sm_90, where the default is wgmma.
    for_mma: str = ""
    # Whether a row of the result is a whole number of 16-byte stores.
    aligned: bool = True
    tf32: bool = False
    # The sizes that come with each call.
    dynamic: tuple[str, ...] = ()


def from_kit(case: suite.Case, **sizes: int) -> Case:
    case = replace(case, sizes=case.sizes | {name: (size, size) for name, size in sizes.items()})
    return Case(
        lambda: case.build(rehearsal=False),
        case.values(rehearsal=False),
        tf32=case.precision == "tf32",
        dynamic=tuple(case.sizes) if case.dynamic else (),
    )


def edited(case: Case, *changes: tuple[str, str]) -> Case:
    """With each piece of the program's text replaced, which must be there."""

    def program() -> kiln.Program:
        text = str(case.program())
        for old, new in changes:
            if old not in text:
                raise ValueError(f"{old!r} is not in the program:\n{text}")
            text = text.replace(old, new)
        return kiln.parse(text)

    return replace(case, program=program)


def product_launch(
    sizes: Sizes, element: str, layout: str = "NN", epilogue: str = "none"
) -> TritonLaunch:
    wide = element != "f32"
    tile = {"M": 128, "N": 256 if wide else 128, "K": 64 if wide else 32}
    constants: dict[str, int | str] = {
        **{"ROWS": tile["M"], "COLUMNS": tile["N"], "STEP": tile["K"]},
        **{"LAYOUT": layout, "EPILOGUE": epilogue},
        "RAGGED": any(sizes[name] % side for name, side in tile.items()),
    }
    blocks = math.ceil(sizes["M"] / tile["M"]) * math.ceil(sizes["N"] / tile["N"])
    return TritonLaunch("product", blocks, element, sizes, constants, warps=8 if wide else 4)


EPILOGUES = {
    "none": "H(i, j)",
    "relu": "max(H(i, j) + bias(j), 0)",
    "gelu": "gelu_tanh(H(i, j) + bias(j))",
    "residual": "H(i, j) + bias(i, j)",
}


def product(
    m: int, n: int, k: int, element: str = "bf16", layout: str = "NN", epilogue: str = "none"
) -> Case:
    """`layout` is as in BLAS, for row-major operands: "NT" has B transposed."""
    a, b = ("k, i" if layout[0] == "T" else "i, k"), ("j, k" if layout[1] == "T" else "k, j")
    shape = str.maketrans("ijk", "MNK")
    bias = {"none": "", "residual": f"input bias: {element}[M, N]\n"}
    text = (
        f"size M = {m}, N = {n}, K = {k}\n"
        f"input A: {element}[{a.translate(shape)}]\ninput B: {element}[{b.translate(shape)}]\n"
        f"{bias.get(epilogue, f'input bias: {element}[N]')}\n"
        "index i < M, j < N, k < K\n"
        f"H(i, j) = sum(k, A({a}) * B({b}))\n"
        f"Y(i, j) = cast({element}, {EPILOGUES[epilogue]})\noutput Y\n"
    )
    case = Case(lambda: kiln.parse(text), {"M": m, "N": n, "K": k}, tf32=element == "f32")
    return as_product(case, "H", element, layout, epilogue)


def as_product(
    case: Case, stage: str, element: str = "bf16", layout: str = "NN", epilogue: str = "none"
) -> Case:
    # Rows that are not 16 bytes apart allow neither TMA nor wide copies, so they have no limit.
    aligned = all(size % 8 == 0 for size in case.sizes.values())
    on_wgmma = aligned and not case.tf32
    return replace(
        case,
        kind="product",
        triton=lambda target: [product_launch(case.sizes, element, layout, epilogue)],
        limit=(4 if case.tf32 else 1.5) if aligned else None,
        wgmma_limit=0.30 if on_wgmma else None,
        for_mma=f"{stage}.tile(k, 16)" if on_wgmma else "",
        aligned=aligned,
    )


def as_attention(case: Case, element: str = "bf16", mask: str = "causal") -> Case:
    length, depth = case.sizes["T"], case.sizes["D"]
    blocks = case.sizes["Batch"] * case.sizes["Heads"] * math.ceil(length / 128)
    constants: dict[str, int | str] = {
        **{"D": depth, "ROWS": 128, "STEP": 64},
        **{"MASK": mask, "RAGGED": length % 128 != 0},
    }
    warps = 4 if depth <= 64 else 8
    launch = TritonLaunch("attention", blocks, element, {"T": length}, constants, warps)
    return replace(
        case,
        kind="attention",
        # Triton's tiles are powers of two.
        triton=lambda target: [launch] if depth.bit_count() == 1 else [],
        limit=3.5 if depth >= 128 else 5.0,
        wgmma_limit=2.9 if depth >= 128 else 4.5,
        for_mma="O.tile(j, 16)",
    )


def as_rows(case: Case, kernel: str, element: str = "bf16") -> Case:
    width = 1 << (case.sizes["N"] - 1).bit_length()
    # 16 elements a thread for a softmax, and 32 for a layer norm, are the leanest.
    warps = max(width // (512 if kernel == "softmax" else 1024), 1)
    sizes = {"N": case.sizes["N"]}
    launch = TritonLaunch(kernel, case.sizes["M"], element, sizes, {"WIDTH": width}, warps)
    limit = 20 if kernel == "softmax" else 17
    return replace(case, kind="rows", triton=lambda target: [launch], limit=limit)


def backward(case: Case, element: str = "bf16") -> Case:
    """The second program of forward_and_backward, for a product or for attention."""
    sizes = case.sizes
    if case.kind == "product":
        m, n, k = sizes["M"], sizes["N"], sizes["K"]
        launches = [
            product_launch({"M": m, "N": k, "K": n}, element, "NT"),
            product_launch({"M": k, "N": n, "K": m}, element, "TN"),
        ]
    else:
        blocks = sizes["Batch"] * sizes["Heads"] * math.ceil(sizes["T"] / 64)
        constants: dict[str, int | str] = {"D": sizes["D"], "STEP": 64}
        launches = [
            TritonLaunch("attention_backward", blocks, element, {"T": sizes["T"]}, constants)
        ]
    return Case(
        lambda: kiln.forward_and_backward(case.program())[1],
        sizes,
        "backward",
        lambda target: launches,
        limit=2 if case.kind == "product" else 5,
    )


def as_decoding(case: Case) -> Case:
    sizes = case.sizes
    heads, group, page = (
        sizes["Batch"] * sizes["Heads"],
        sizes.get("Group", 1),
        sizes.get("Page", 0),
    )
    keys = sizes["Pages"] * page if page else sizes["T"]

    def triton(target: Target) -> list[TritonLaunch]:
        # Enough blocks of four warps for 16 warps on each multiprocessor.
        splits = 1 << max(math.ceil(math.log2(4 * target.multiprocessors / heads)), 0)
        shared: dict[str, int | str] = {"D": sizes["D"], "SPLITS": splits}
        own = {"Heads": sizes["Heads"], "Group": group, "STEP": 32, "PAGE": page}
        return [
            TritonLaunch("decode", heads * splits, "bf16", {"T": keys}, shared | own),
            TritonLaunch("combine", heads * group, "bf16", {}, shared),
        ]

    return replace(case, kind="decoding", triton=triton)


def at_run_time(case: Case, *names: str) -> Case:
    return replace(case, dynamic=names or tuple(case.sizes))


def kit(name: str, **sizes: int) -> Case:
    return from_kit(suite.CASES[name], **sizes)


def library_decoding(batch: int) -> Case:
    """A head's group of queries takes the place of the queries' axis."""
    sizes = kit("decoding_grouped", Batch=batch).sizes

    def program() -> kiln.Program:
        size = {name: kiln.Size(name, value) for name, value in sizes.items()}
        q, k, v = (
            kiln.input(name, kiln.bf16, [size["Batch"], size["Heads"], size[rows], size["D"]])
            for name, rows in [("q", "Group"), ("K", "T"), ("V", "T")]
        )
        return kiln.Program([q, k, v], [kiln.attention(q, k, v)])

    return as_decoding(Case(program, sizes))


TO_F16 = ("bf16", "f16")
MATMUL = as_product(kit("matmul_bf16"), "C")
LINEAR = as_product(kit("linear_gelu_bf16"), "H", epilogue="gelu")
ATTENTION = as_attention(kit("attention_bf16"))
WIDE_ATTENTION = as_attention(kit("attention_128"))
LIBRARY = as_attention(kit("attention_library"))
SOFTMAX = as_rows(kit("softmax_bf16"), "softmax")
LAYERNORM = as_rows(kit("add_layernorm_bf16"), "add_layernorm")


def masked(case: Case, condition: str, mask: str) -> Case:
    return as_attention(edited(case, ("j <= i", condition)), mask=mask)


CASES = {
    "matmul_bf16": MATMUL,
    "matmul_large": as_product(kit("matmul_large"), "C"),
    "matmul_f16": product(4096, 4096, 4096, "f16"),
    "matmul_nt": product(4096, 11008, 4096, layout="NT"),
    "matmul_tn": product(4096, 4096, 8192, layout="TN"),
    "matmul_tt": product(3072, 5120, 2048, "f16", "TT"),
    "matmul_ragged": product(4000, 4136, 3112),
    "matmul_unaligned": product(4000, 4127, 3111),
    "linear_gelu_bf16": LINEAR,
    "linear_relu": product(6000, 2560, 1280, "f16", "NT", "relu"),
    "linear_residual": product(8192, 768, 3072, layout="NT", epilogue="residual"),
    "matmul_tf32": as_product(kit("matmul_tf32"), "C", "f32"),
    "matmul_tf32_ragged": product(4000, 4136, 3112, "f32", "NT"),
    "attention_bf16": ATTENTION,
    "attention_128": WIDE_ATTENTION,
    "attention_f16": as_attention(edited(ATTENTION, TO_F16), "f16"),
    "attention_ragged": as_attention(kit("attention_bf16", Batch=3, Heads=20, T=1500)),
    "attention_96": as_attention(kit("attention_bf16", Batch=2, Heads=32, T=3000, D=96)),
    "attention_unmasked": masked(WIDE_ATTENTION, "true", "none"),
    "attention_window": masked(
        kit("attention_128", Batch=1, T=8192), "j <= i && i - j < 1024", "window"
    ),
    "attention_library": LIBRARY,
    "attention_library_128": as_attention(
        edited(kit("attention_library", T=4000, D=128), TO_F16), "f16"
    ),
    "softmax_bf16": SOFTMAX,
    "softmax_f16": as_rows(edited(kit("softmax_bf16", N=4096), TO_F16), "softmax", "f16"),
    "softmax_ragged": as_rows(kit("softmax_bf16", M=30000, N=1000), "softmax"),
    "add_layernorm_bf16": LAYERNORM,
    "add_layernorm_f16": as_rows(
        edited(kit("add_layernorm_bf16", M=16384, N=4096), TO_F16), "add_layernorm", "f16"
    ),
    "add_layernorm_ragged": as_rows(kit("add_layernorm_bf16", M=30000, N=2000), "add_layernorm"),
    "matmul_dynamic": at_run_time(MATMUL),
    "matmul_ragged_dynamic": at_run_time(product(4000, 4144, 3120, layout="NT")),
    "linear_gelu_dynamic": at_run_time(LINEAR),
    "attention_dynamic": at_run_time(ATTENTION),
    "attention_128_dynamic": at_run_time(WIDE_ATTENTION, "Batch", "T"),
    "attention_library_dynamic": at_run_time(LIBRARY),
    "softmax_dynamic": at_run_time(SOFTMAX),
    "add_layernorm_dynamic": at_run_time(LAYERNORM),
    "linear_gelu_backward": backward(LINEAR),
    "linear_relu_backward": backward(product(6000, 2560, 1280, "f16", "NT", "relu"), "f16"),
    "attention_backward": backward(ATTENTION),
    "attention_128_backward": backward(WIDE_ATTENTION),
    "attention_library_backward": backward(LIBRARY),
    "decoding_one": as_decoding(kit("decoding_one")),
    "decoding_5": as_decoding(kit("decoding", Batch=5, T=3000)),
    "decoding": as_decoding(kit("decoding")),
    "decoding_64": as_decoding(kit("decoding", Batch=64)),
    "decoding_grouped_one": as_decoding(kit("decoding_grouped", Batch=1)),
    "decoding_grouped": as_decoding(kit("decoding_grouped")),
    "decoding_grouped_64": as_decoding(kit("decoding_grouped", Batch=64)),
    "decoding_paged_one": as_decoding(kit("decoding_paged", Batch=1)),
    "decoding_paged": as_decoding(kit("decoding_paged")),
    "decoding_library": library_decoding(8),
}
# The rest of the kit is checked only for spills. Its cases for mma.sync are the third target here.
CASES |= {
    name: kit(name) for name, case in suite.CASES.items() if name not in CASES and not case.schedule
}
