"""What the kit's two commands share: their time limit, their results and their child processes."""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent

# The package kiln is the kit's own.
sys.path.insert(0, str(ROOT / "python"))

# The exit status of a test that lacks what it needs.
SKIPPED = 77

Record = dict[str, Any]


def argument_parser(description: str | None, results: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(os.environ.get("OUT", ".")) / results,
        help=f"the results, one JSON object a line (default: {results}, in $OUT if that is set)",
    )
    parser.add_argument(
        "--seconds", type=float, default=460, help="when to stop (default: %(default)s)"
    )
    return parser


class Results:
    """A file that is complete after every line, so that a run which is cut short loses nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def add(self, **record: Any) -> None:
        with self.path.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def read(self) -> list[Record]:
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def gpu(self) -> Record:
        devices: list[Record] = self.read()[0]["devices"]
        return next(each for each in devices if each["device"] == "cuda:0")


def run(command: list[str], deadline: float, *, capture: bool = True) -> tuple[int | None, str]:
    """The exit status, or None if `deadline` (by time.monotonic) came first, and the output."""
    with tempfile.TemporaryFile() as output:
        sink = output if capture else None
        child = subprocess.Popen(
            command, cwd=ROOT, stdout=sink, stderr=sink, start_new_session=True
        )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = child.wait(max(deadline - time.monotonic(), 0))
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        output.seek(0)
        return status, output.read().decode(errors="replace")


@contextlib.contextmanager
def session(path: Path) -> Iterator[Results]:
    """Starts the results with the machine's devices, and gives Kiln a cache of its own."""
    results = Results(path)
    results.path.parent.mkdir(parents=True, exist_ok=True)
    results.path.write_text("")
    command = [
        str(ROOT / "bin" / "kiln"),
        "devices",
        "--json",
        "--self-test",
        "--cache-mode",
        "off",
    ]
    _, output = run(command, time.monotonic() + 120)
    devices = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    if not devices:
        sys.exit(f"kiln does not run here: {output}")
    results.add(kind="machine", devices=devices, kit=(ROOT / "VERSION").read_text().strip())
    for device in devices:
        if "error" in device:
            sys.exit(device["error"])
        verdict = f", self-test {device['self_test']}" if "self_test" in device else ""
        print(f"{device['device']}: {device['name']}{verdict}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KILN_CACHE"] = str(Path(folder) / "cache.db")
        os.environ["KILN_TEST_ROOT"] = str(ROOT)
        # Otherwise a card that failed would quietly be tested and timed on mma.sync.
        os.environ["KILN_WGMMA"] = "1"
        yield results
    print(f"The results are in {results.path}")
