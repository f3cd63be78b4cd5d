"""The programs that are timed on a GPU, with their sizes. The most telling come first."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from kit import ROOT

import kiln

Sizes = dict[str, int]

# In the kit, and in a checkout.
FOLDERS = [ROOT / "samples" / "programs", ROOT, ROOT.parent.parent / "samples" / "programs"]


def library_attention(sizes: Sizes) -> kiln.Program:
    shape = [kiln.Size(name, value) for name, value in sizes.items()]
    q, k, v = (kiln.input(name, kiln.bf16, shape) for name in "QKV")
    sums = kiln.attention(q, k, v, causal=True).named("O")
    return kiln.Program([q, k, v], [kiln.cast(kiln.bf16, sums)])


# The programs that have no file.
FROM_LIBRARY = {"attention_library": library_attention}


@dataclass(frozen=True)
class Case:
    program: str
    # Each size's value on a GPU, where the data of a memory-bound case is far larger than the L2
    # cache, and in a rehearsal.
    sizes: dict[str, tuple[int, int]]
    # The arithmetic that no method can avoid, where that rather than memory may be the limit.
    operations: Callable[[Sizes], float] = lambda sizes: 0
    # "f32", "tf32" or "bf16".
    precision: str = "f32"
    # What asks for mma.sync in place of wgmma. Such a case runs only on sm_90.
    schedule: str = ""
    # Whether the kernel reads its sizes at each call.
    dynamic: bool = False
    # Whether it also gives the gradient of every input.
    gradient: bool = False
    # Whether it has too little work to fill a GPU.
    small: bool = False
    # What is compared with the reference, from an output and the inputs.
    judged: Callable[..., Any] = lambda output, *inputs: output

    def values(self, rehearsal: bool) -> Sizes:
        return {name: values[rehearsal] for name, values in self.sizes.items()}

    def text(self, rehearsal: bool) -> str:
        if self.program in FROM_LIBRARY:
            return str(FROM_LIBRARY[self.program](self.values(rehearsal)))
        files = (folder / f"{self.program}.kiln" for folder in FOLDERS)
        text = next(file for file in files if file.exists()).read_text()
        sizes = ", ".join(f"{name} = {value}" for name, value in self.values(rehearsal).items())
        text = re.sub(r"(?m)^size .*$", f"size {sizes}", text)
        if self.precision != "bf16" or "bf16[" in text:
            return text
        output = text.split()[-1]
        text = re.sub(rf"(?m)^({output}\([^)]*\)) = (.*)$", r"\1 = cast(bf16, \2)", text)
        return text.replace("f32[", "bf16[")

    def build(self, rehearsal: bool) -> kiln.Program:
        if self.program in FROM_LIBRARY:
            program = FROM_LIBRARY[self.program](self.values(rehearsal))
        else:
            program = kiln.parse(self.text(rehearsal))
        return kiln.value_and_grad(program) if self.gradient else program

    def inputs(self, rehearsal: bool) -> list[tuple[str, str, list[int]]]:
        """The name, the type and the shape of each."""
        sizes = self.values(rehearsal)
        return [
            (name, type_name, [sizes.get(extent) or int(extent) for extent in shape.split(", ")])
            for name, type_name, shape in re.findall(
                r"(?m)^input (\w+): (\w+)\[(.*)\]", self.text(rehearsal)
            )
        ]


def product(sizes: Sizes) -> float:
    return 2.0 * sizes["M"] * sizes["K"] * sizes["N"]


def causal(sizes: Sizes) -> float:
    return 2.0 * sizes["Batch"] * sizes["Heads"] * sizes["T"] ** 2 * sizes["D"]


def distance_to_centre(labels: Any, points: Any, centres: Any) -> Any:
    """Rounding may choose either of two centres that are almost equally near."""
    return (points.double() - centres[labels % len(centres)]).square().sum(-1)


def bf16(case: Case) -> Case:
    return replace(case, precision="bf16")


def on_mma(case: Case, stage: str, axis: str) -> Case:
    return replace(bf16(case), schedule=f"{stage}.tile({axis}, 16)")


HEADS = {"Batch": (4, 1), "Heads": (16, 2), "T": (2048, 64), "D": (64, 32)}
MATRIX = {"M": (16384, 48), "K": (12288, 256)}

MATMUL = Case("matmul", {"M": (4096, 64), "K": (4096, 64), "N": (4096, 64)}, product)
LARGE_MATMUL = replace(MATMUL, sizes=dict.fromkeys("MKN", (8192, 128)))
ATTENTION = Case("attention_bf16", HEADS, causal, "bf16")
WIDE_ATTENTION = replace(ATTENTION, sizes=HEADS | {"Heads": (16, 1), "D": (128, 128)})
DECODING = Case(
    "decoding",
    {"Batch": (16, 1), "Heads": (32, 2), "T": (4096, 96), "D": (128, 128)},
    precision="bf16",
)
GROUPS = {"Batch": (16, 2), "Heads": (8, 2), "Group": (4, 4)}
PAGES = {"Pages": (512, 6), "Page": (16, 16), "Pool": (8192, 12)}
LINEAR = Case("linear_gelu", {"M": (8192, 64), "K": (768, 32), "N": (3072, 64)}, product)
SOFTMAX = Case("softmax", {"M": (32768, 16), "N": (2048, 256)})
LAYERNORM = Case("add_layernorm", {"M": (65536, 16), "N": (768, 256)})
COS_COS = Case("cos_cos", {"N": (1 << 26, 4096)})
GEMV = Case("gemv", MATRIX)
CONV = Case(
    "conv",
    {"Batch": (64, 1), "H": (56, 8), "W": (56, 8), "C": (64, 16), "F": (64, 16)},
    lambda s: 18.0 * s["Batch"] * s["H"] * s["W"] * s["C"] * s["F"],
)

CASES = {
    "matmul_bf16": bf16(MATMUL),
    "cos_cos": COS_COS,
    "softmax": SOFTMAX,
    "add_layernorm": LAYERNORM,
    "attention_bf16": ATTENTION,
    "matmul_large": bf16(LARGE_MATMUL),
    "linear_gelu_bf16": bf16(LINEAR),
    "attention_128": WIDE_ATTENTION,
    "attention_library": replace(ATTENTION, program="attention_library"),
    "matmul_mma": on_mma(MATMUL, "C", "k"),
    "linear_gelu_mma": on_mma(LINEAR, "H", "k"),
    "attention_mma": on_mma(ATTENTION, "O", "j"),
    "attention_128_mma": on_mma(WIDE_ATTENTION, "O", "j"),
    "decoding": DECODING,
    "decoding_one": replace(DECODING, sizes=DECODING.sizes | {"Batch": (1, 1)}, small=True),
    "decoding_grouped": Case(
        "decoding_grouped", GROUPS | {"T": (8192, 96), "D": (128, 128)}, precision="bf16"
    ),
    "decoding_paged": Case("decoding_paged", GROUPS | PAGES | {"D": (128, 128)}, precision="bf16"),
    "matmul_dynamic": replace(bf16(MATMUL), dynamic=True),
    "attention_dynamic": replace(ATTENTION, dynamic=True),
    "linear_gelu_gradient": replace(bf16(LINEAR), gradient=True),
    "attention_gradient": replace(ATTENTION, gradient=True),
    "add_layernorm_gradient": replace(LAYERNORM, gradient=True),
    "matmul": MATMUL,
    "matmul_tf32": replace(MATMUL, precision="tf32"),
    "gemv": GEMV,
    "gemv_int8": Case("gemv_int8", MATRIX),
    "softmax_bf16": bf16(SOFTMAX),
    "add_layernorm_bf16": bf16(LAYERNORM),
    "gemv_bf16": bf16(GEMV),
    "conv_bf16": bf16(CONV),
    "conv": CONV,
    "linear_gelu": LINEAR,
    "attention": Case("attention", HEADS, causal),
    "attention_softcap": Case("attention_softcap", HEADS, causal),
    "matmul_odd": Case("matmul_odd", {"M": (4000, 50), "K": (3111, 37), "N": (4127, 71)}, product),
    "matmul_batch": Case(
        "matmul_batch",
        {"Batch": (32768, 4), "N": (32, 32)},
        lambda s: 2.0 * s["Batch"] * s["N"] ** 3,
    ),
    "nearest": Case(
        "nearest",
        {"N": (262144, 128), "K": (1024, 32), "D": (64, 16)},
        lambda s: 2.0 * s["N"] * s["K"] * s["D"],
        judged=distance_to_centre,
    ),
    "nbody": Case("nbody", {"N": (16384, 96)}, lambda s: 19.0 * s["N"] ** 2),
    "harris": Case("harris", {"H": (6144, 36), "W": (10240, 68)}),
    "tiny_add": Case("tiny_add", {"N": (16, 16)}, small=True),
}
