"""Times the sample against PyTorch. They take turns in one process, on the same threads."""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from statistics import median
from typing import Any

import peers
import sample
import torch

PROMPT_TOKENS = 256
DECODED_TOKENS = 32
# Long enough for the last contender's threads to stop spinning.
PAUSE = 0.15


@dataclass
class Contender:
    name: str
    model: Any
    # For each round: the seconds for the prompt, and the median for one token after it.
    prompt: list[float] = field(default_factory=list)
    token: list[float] = field(default_factory=list)

    def take_turn(self, prompt: list[int]) -> None:
        time.sleep(PAUSE)
        self.model.clear()
        tokens, seconds = prompt, []
        for _ in range(1 + DECODED_TOKENS):
            start = time.perf_counter()
            tokens = [self.model.read(tokens)]
            seconds.append(time.perf_counter() - start)
        self.prompt.append(seconds[0])
        self.token.append(median(seconds[1:]))


def warm_up(contender: Contender, prompt: list[int]) -> Any:
    """Gives the logits after the prompt, and after each of three more tokens."""
    logits = []
    for tokens in prompt, [1], [2], [3]:
        contender.model.read(tokens)
        logits.append(contender.model.logits.clone())
    return torch.stack(logits)


def memory_ceiling() -> float:
    """In bytes a second, as measured now."""
    command = ["build/bin/kiln", "explain", "samples/programs/tiny_add.kiln", "--json"]
    command += ["--threads", str(torch.get_num_threads())]
    report = json.loads(subprocess.check_output(command, cwd=sample.ROOT))
    return float(report["ceilings"]["levels"]["memory"]["read_bytes_per_s"])


def bytes_a_token(model: Any) -> int:
    """What f32 decoding must read: the weights but the table of places, and the filled cache."""
    weights = sum(p.numel() for p in model.parameters()) - model.transformer.wpe.weight.numel()
    cache = 2 * model.config.n_layer * model.config.n_embd * (PROMPT_TOKENS + DECODED_TOKENS // 2)
    return int(4 * (weights + cache))


def spread(values: list[float], scale: float = 1, digits: int = 2) -> str:
    middle, low, high = (f"{f(values) * scale:.{digits}f}" for f in (median, min, max))
    return f"{middle} ({low} to {high})"


def print_ratio(label: str, above: list[float], below: list[float]) -> None:
    print(f"| {label} | {spread([a / b for a, b in zip(above, below, strict=True)])} |")


def print_starts(folder: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "KILN_CACHE": f"{scratch}/cache.db"}
        for label, prompt in (
            ("First", "Once upon a time"),
            ("Second", "A prompt of another length"),
        ):
            command = [str(sample.PROGRAM), folder, prompt]
            result = subprocess.run(command, env=environment, capture_output=True, check=True)
            print(f"{label} start: {result.stderr.decode()}", end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--tune", type=float, default=0, metavar="SECONDS")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    model = peers.load(options.folder)
    theirs = [
        Contender("transformers, eager", peers.Transformers(model)),
        Contender("Lean, eager", peers.Lean(model)),
        Contender("Lean, eager on oneDNN", peers.Lean(model, peers.onednn_linear)),
        Contender("Lean, torch.compile", peers.Lean(model, peers.compiled_linear).compiled()),
    ]
    f32, int8, int4 = ours = [
        Contender(f"Kiln {name}", sample.Model(options.folder, model.config, name, options.tune))
        for name in sample.BITS
    ]
    prompt = random.Random(1).choices(range(model.config.vocab_size), k=PROMPT_TOKENS)
    logits = {contender.name: warm_up(contender, prompt) for contender in ours + theirs}
    for contender in f32, *theirs:
        if not sample.error_of(logits[contender.name], logits[theirs[0].name]) <= 1e-4:
            raise SystemExit(f"{contender.name} gives other logits than transformers does")

    everyone, floors = ours + theirs, []
    for number in range(options.rounds):
        # A different one starts each round.
        for n in range(len(everyone)):
            contender = everyone[(number + n) % len(everyone)]
            contender.take_turn(prompt)
            if contender is f32:
                floors.append(bytes_a_token(model) / memory_ceiling())

    print(f"Peers: PyTorch {torch.__version__}; {options.threads} threads each.\n")
    print(f"| | {PROMPT_TOKENS}-token prompt, ms | Each token after it, ms |\n|---|---|---|")
    for c in everyone:
        print(f"| {c.name} | {spread(c.prompt, 1e3, 0)} | {spread(c.token, 1e3)} |")
    print(
        f"| {bytes_a_token(model) / 1e6:.0f} MB at the memory ceiling | | {spread(floors, 1e3)} |"
    )
    print("\n| Speed | Ratio |\n|---|---|")
    baseline = min(theirs, key=lambda c: median(c.prompt))
    print_ratio(f"f32 prompt, to {baseline.name}", baseline.prompt, f32.prompt)
    baseline = min(theirs, key=lambda c: median(c.token))
    print_ratio(f"f32 decoding, to {baseline.name}", baseline.token, f32.token)
    print_ratio("f32 decoding, to the memory ceiling", floors, f32.token)
    print_ratio("int8 decoding, to f32", f32.token, int8.token)
    print_ratio("int4 decoding, to f32", f32.token, int4.token)
    print()
    print_starts(options.folder)


if __name__ == "__main__":
    main()
