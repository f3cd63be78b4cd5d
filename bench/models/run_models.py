"""Whole models at batch 1: their speed beside PyTorch's and ONNX Runtime's, the time and memory
that SmolLM2 takes to start, and what tuning gains."""

import argparse
import os
import tempfile
from pathlib import Path

import footprint
import speed
import tuning
from catalogue import MODELS

MEASURES = {"speed": speed.run, "footprint": footprint.run, "tuning": tuning.run}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return number


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench models", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", metavar="MODEL", help=f"of: {' '.join(MODELS)} (default: all)")
    add("--measure", choices=MEASURES, default="speed")
    add("--layers", type=positive, help="give the text models this many layers")
    add("--inputs", nargs="+", metavar="WORD", help="time only the inputs with one of these words")
    add(
        "--peers",
        nargs="+",
        choices=["onnx", "torch", "compile"],
        default=["onnx", "torch"],
        help="compile is torch.compile, which takes minutes (default: onnx torch)",
    )
    add("--all-peers", action="store_true", help="print each peer's time")
    add("--budget", type=float, default=60, help="seconds of tuning for each model")
    add("--cache", help="keep Kiln's code here, for the next run")
    add("--rounds", type=positive, default=7)
    add("--threads", type=positive, default=min(2, len(os.sched_getaffinity(0))))
    add("--target", default="", help="Kiln's instruction set")
    add("--exports", type=Path, default=Path("build/bench/onnx"), help="keep the ONNX files here")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.models if name not in MODELS]:
        parser.error(f"there is no model {unknown[0]}; there are {', '.join(MODELS)}")
    arguments.models = arguments.models or MODELS
    return arguments


def main() -> None:
    arguments = read_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    with tempfile.TemporaryDirectory() as folder:
        arguments.cache = arguments.cache or f"{folder}/cache.db"
        MEASURES[arguments.measure](arguments)


if __name__ == "__main__":
    main()
