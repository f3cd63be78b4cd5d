"""ONNX Runtime's contenders: PyTorch's export as it is, and after ONNX Script's fusions."""

import hashlib
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from model import Arrays, Network
from with_pytorch import Peer

# Operator sets. The later one has attention, RMS norms and rotary embeddings as operators.
WITHOUT_ATTENTION, WITH_ATTENTION = 20, 23
FILES = {"ONNX Runtime": "plain.onnx", "ONNX Runtime, fused": "fused.onnx"}


def version() -> str:
    return f"ONNX Runtime {onnxruntime.__version__}"


def export(network: Network, module: Any, example: Arrays, folder: Path) -> None:
    shapes = tuple(
        {axis: torch.export.Dim.DYNAMIC for axis in network.varying_axes.get(name, [])}
        for name in example
    )
    traced = torch.export.export(
        module,
        tuple(torch.from_numpy(array) for array in example.values()),
        # A wrapped module has one parameter, which takes all the tensors.
        dynamic_shapes=(shapes,) if network.varying_axes else None,
    )
    convert = partial(torch.onnx.export, traced, input_names=list(example), verbose=False)
    convert(opset_version=WITH_ATTENTION).save(folder / "plain.onnx")
    if network.is_fused:
        from onnxscript.rewriter.ort_fusions import optimize_for_ort

        # It looks for attention that is spelled out.
        spelled_out = convert(opset_version=WITHOUT_ATTENTION)
        optimize_for_ort(spelled_out.model)
        spelled_out.save(folder / "fused.onnx")


def exported(network: Network, module: Any, example: Arrays, exports: Path) -> Path:
    """The folder with the network's files, which are kept for as long as its weights stay."""
    recipe: tuple[object, ...] = network.weights.ranges, network.is_fused, list(example), FILES
    recipe += torch.__version__, version()
    folder = exports / hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    if not folder.is_dir():
        print(f"Exporting {network.name} to {folder}", file=sys.stderr)
        exports.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=exports) as draft, redirect_stdout(sys.stderr):
            (files := Path(draft) / "files").mkdir()
            export(network, module, example, files)
            files.rename(folder)
    return folder


def peer(file: Path, threads: int) -> Peer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])

    def prepare(inputs: Arrays) -> Callable[[], Any]:
        return partial(session.run, None, inputs)

    return prepare


def sessions(folder: Path, threads: int) -> dict[str, Peer]:
    return {
        name: peer(folder / file, threads)
        for name, file in FILES.items()
        if (folder / file).exists()
    }
