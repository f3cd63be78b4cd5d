#!/usr/bin/env python3
"""Runs Kiln's CUDA tests on this machine's GPU, and then some again under compute-sanitizer."""

import math
import os
import re
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from kit import ROOT, Results, argument_parser, run, session

TESTS = str(ROOT / "tests" / "test_cuda")

# The sanitizer cannot follow a fork, and the rest of these start other programs or only compile.
NOT_SANITIZED = re.compile(r"Commands\.|Nvrtc\.|/Architecture\.|HopperCode\.|Driver\.AForkedChild")
# For one test, so that a long one leaves time for the other tools.
SANITIZED_SECONDS = 45
SANITIZERS = [
    # Some tests make the driver refuse a request, which is no fault of a kernel's.
    ["--report-api-errors", "no", "--tool", "memcheck"],
    ["--tool", "racecheck"],
    ["--tool", "synccheck"],
]


def list_tests(pattern: str) -> list[str]:
    status, output = run(
        [TESTS, "--gtest_list_tests", f"--gtest_filter={pattern}"], time.monotonic() + 30
    )
    names, suite = [], ""
    for line in output.splitlines():
        if line.startswith("  ") and "DISABLED_" not in line:
            names.append(suite + line.split()[0])
        elif line and not line.startswith("  "):
            suite = line.split()[0]
    if status != 0 or not names:
        sys.exit(f"No test matches {pattern}.\n{output}")
    # The generator's tests compile many programs, so they go last.
    return sorted(names, key=lambda name: name.startswith(("Codegen", "HopperCode")))


def find_sanitizer() -> str | None:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which("compute-sanitizer") or shutil.which(f"{toolkit}/bin/compute-sanitizer")


def run_test(name: str, tool: list[str], deadline: float, results: Results) -> str:
    """Each test has a process of its own, since a kernel's fault ends CUDA for a whole process."""
    start = time.monotonic()
    outcome, output = "not run", ""
    if start < deadline:
        limit = SANITIZED_SECONDS if tool else math.inf
        status, output = run([*tool, TESTS, f"--gtest_filter={name}"], min(deadline, start + limit))
        outcome = "cut short" if status is None else "passed" if status == 0 else "failed"
        if outcome == "passed" and "[  SKIPPED ]" in output:
            outcome = "skipped"
    under = tool[-1] if tool else None
    results.add(
        kind="test",
        test=name,
        sanitizer=under,
        outcome=outcome,
        seconds=round(time.monotonic() - start, 2),
        output="" if outcome == "passed" else output[-6000:],
    )
    if outcome == "failed":
        print(f"FAILED {name} {under or ''}\n{output[-1500:]}", flush=True)
    return outcome


def main() -> int:
    parser = argument_parser(__doc__, "tests.jsonl")
    parser.add_argument("--only", default="*", help="a GoogleTest filter")
    parser.add_argument("--jobs", type=int, default=max(1, min(8, (os.cpu_count() or 1) // 2)))
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds

    with session(arguments.out) as results, ThreadPoolExecutor(arguments.jobs) as pool:

        def run_all(jobs: list[tuple[str, list[str]]]) -> Counter[str]:
            return Counter(pool.map(lambda job: run_test(job[0], job[1], deadline, results), jobs))

        names = list_tests(arguments.only)
        plain = run_all([(name, []) for name in names])
        print(f"Tests: {dict(plain)}", flush=True)

        sanitized: Counter[str] = Counter()
        if sanitizer := find_sanitizer():
            command = [sanitizer, "--error-exitcode", "1"]
            chosen = [name for name in names if not NOT_SANITIZED.search(name)]
            sanitized = run_all(
                [(name, [*command, *tool]) for tool in SANITIZERS for name in chosen]
            )
            print(f"Under compute-sanitizer, as far as time allowed: {dict(sanitized)}")
        else:
            print("There is no compute-sanitizer here, so nothing ran under it.")
        results.add(kind="summary", tests=plain, sanitized=sanitized if sanitizer else None)
    return 1 if set(plain) - {"passed", "skipped"} or sanitized["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
