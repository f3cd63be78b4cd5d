"""Compiles a case to machine code, with Kiln or with Triton. Neither needs a GPU."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import sass
from products import products_in

import kiln

TRITON_KERNELS = Path(__file__).with_name("with_triton.py")


@dataclass(frozen=True)
class Target:
    capability: int
    # Of an A100 or an H100.
    multiprocessors: int
    shared_bytes: int
    uses_wgmma: bool

    @property
    def architecture(self) -> str:
        return f"sm_{self.capability}"


TARGETS = {
    "sm_80": Target(80, 108, 164 << 10, uses_wgmma=False),
    "sm_90": Target(90, 132, 228 << 10, uses_wgmma=True),
    "sm_90_mma": Target(90, 132, 228 << 10, uses_wgmma=False),
}


@dataclass(frozen=True)
class Launch:
    code: sass.Kernel
    # The tensors that it is passed, in lower case.
    arguments: list[str]
    blocks: int
    threads: int
    registers: int
    shared_bytes: int
    spill_bytes: int


@dataclass(frozen=True)
class Build:
    launches: list[Launch]
    # For each matrix product, whether it is on tensor cores.
    products: list[bool]


@dataclass(frozen=True)
class TritonLaunch:
    """A kernel of with_triton.py, and how it is specialised."""

    kernel: str
    blocks: int
    element: str
    sizes: dict[str, int]
    constants: dict[str, int | str] = field(default_factory=dict)
    warps: int = 4
    stages: int = 3


@dataclass(frozen=True)
class Tools:
    # The Python environment that has Triton, whose wheel also has NVIDIA's disassembler.
    triton: Path
    ptxas: Path
    # Machine code is kept here, under a hash of all that it is made from.
    kept: Path

    def disassemble(self, cubin: Path) -> dict[str, sass.Kernel]:
        (nvdisasm,) = self.triton.glob("lib/*/site-packages/triton/backends/nvidia/bin/nvdisasm")
        return sass.disassemble(cubin, nvdisasm)

    def folder_for(self, source: str, fill: Callable[[Path], None]) -> Path:
        folder = self.kept / hashlib.sha256(source.encode()).hexdigest()[:16]
        if not folder.exists():
            self.kept.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.kept) as scratch:
                made = Path(scratch, "made")
                made.mkdir()
                fill(made)
                try:
                    made.rename(folder)
                except OSError:
                    # Another run may have made the same.
                    if not folder.exists():
                        raise
        return folder

    def assemble(self, ptx: str) -> Path:
        """With the options that Kiln gives NVRTC."""

        def fill(folder: Path) -> None:
            (folder / "code.ptx").write_text(ptx)
            (architecture,) = re.findall(r"(?m)^\.target (\w+)", ptx)
            options = [f"-arch={architecture}", "--fmad=false", "code.ptx", "-o", "code.cubin"]
            subprocess.run([self.ptxas, *options], cwd=folder, check=True)

        version = subprocess.check_output([self.ptxas, "--version"], text=True)
        return self.folder_for(version + ptx, fill) / "code.cubin"

    def of_kiln(self, found: kiln.Explanation) -> Build:
        code = self.disassemble(self.assemble(found.assembly()))
        usage = ("blocks", "threads", "registers", "shared_bytes", "spill_bytes")
        heads = dict(re.findall(r"\b(kiln_\w+)\(([^{]*)", found.source()))
        launches = [
            Launch(
                code[kernel["name"]],
                re.findall(r"(\w+?)_(?:map\w*)?[,)]", heads[kernel["name"]].lower()),
                **{name: kernel[name] for name in usage},
            )
            for kernel in json.loads(found.to_json())["kernels"]
        ]
        return Build(launches, products_in(found.loops()))

    def run_triton(self, launch: TritonLaunch, target: Target, dynamic: bool) -> Path:
        wanted = asdict(launch) | {"capability": target.capability, "dynamic": dynamic}
        del wanted["blocks"]
        settings = {
            "DISABLE_MMA_V3": "0" if target.uses_wgmma else "1",
            "TRITON_DEFAULT_FP_FUSION": "1",
        }

        def fill(folder: Path) -> None:
            # Triton is installed without bytecode, which each run would otherwise compile.
            places = {
                "PYTHONPYCACHEPREFIX": str(self.kept / "bytecode"),
                "TRITON_CACHE_DIR": str(folder.with_name("cache")),
            }
            subprocess.run(
                [self.triton / "bin" / "python", TRITON_KERNELS, json.dumps(wanted), folder],
                env=os.environ | settings | places,
                check=True,
            )

        release = (self.triton / "installed").read_text()
        return self.folder_for(repr([release, TRITON_KERNELS.read_text(), wanted, settings]), fill)

    def of_triton(self, wanted: list[TritonLaunch], target: Target, dynamic: bool) -> Build:
        build = Build([], [])
        for launch in wanted:
            folder = self.run_triton(launch, target, dynamic)
            usage = json.loads((folder / "usage.json").read_text())
            build.products.extend(usage.pop("products"))
            (code,) = self.disassemble(folder / "code.cubin").values()
            build.launches.append(Launch(code, blocks=launch.blocks, **usage))
        return build
