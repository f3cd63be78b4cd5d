#!/usr/bin/env python3
"""Runs Kiln's CUDA tests on this machine's GPU, and then some again under compute-sanitizer."""

import fnmatch
import os
import re
import shutil
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from kit import ROOT, SKIPPED, Results, argument_parser, run, session

TESTS = str(ROOT / "tests" / "test_cuda")
CALLS = [sys.executable, str(ROOT / "calls.py")]

# The sanitizer cannot follow a fork, and the rest of these start other programs or only compile.
NOT_SANITIZED = re.compile(
    r"Commands\.|Nvrtc\.|/Architecture\.|HopperCode\.|Driver\.AForkedChild|Python\.|IsTuned"
)
# For one test, so that a long one leaves time for the other tools.
SANITIZED_SECONDS = 45
SANITIZERS = [
    # Some tests make the driver refuse a request, which is no fault of a kernel's.
    ["--report-api-errors", "no", "--tool", "memcheck"],
    ["--tool", "racecheck"],
    ["--tool", "synccheck"],
]


def listing(command: list[str]) -> list[str]:
    status, output = run(command, time.monotonic() + 60)
    if status != 0:
        sys.exit(f"The tests cannot be listed:\n{output}")
    return output.splitlines()


def list_tests(patterns: list[str]) -> list[str]:
    names, suite = [f"Python.{name}" for name in listing(CALLS)], ""
    for line in listing([TESTS, "--gtest_list_tests"]):
        if line.startswith("  ") and "DISABLED_" not in line:
            names.append(suite + line.split()[0])
        elif line and not line.startswith("  "):
            suite = line.split()[0]
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"No test matches {pattern}.")
    names = [name for name in names if any(fnmatch.fnmatch(name, each) for each in patterns)]
    # The generator's tests compile many programs, so they go last.
    return sorted(names, key=lambda name: name.startswith(("Codegen", "HopperCode")))


def command_of(name: str) -> list[str]:
    suite, _, test = name.partition(".")
    return [*CALLS, test] if suite == "Python" else [TESTS, f"--gtest_filter={name}"]


def find_sanitizer() -> str | None:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which("compute-sanitizer") or shutil.which(f"{toolkit}/bin/compute-sanitizer")


def run_test(name: str, tool: list[str], limit: float, deadline: float, results: Results) -> str:
    """Each test has a process of its own, since a kernel's fault ends CUDA for a whole process."""
    start = time.monotonic()
    outcome, output = "not run", ""
    if start < deadline:
        status, output = run([*tool, *command_of(name)], min(deadline, start + limit))
        outcome = "cut short" if status is None else "passed" if status == 0 else "failed"
        if status is None and start + limit < deadline:
            outcome = "timed out"
        if status == SKIPPED or (status == 0 and "[  SKIPPED ]" in output):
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
    if outcome == "failed" or (outcome == "timed out" and not tool):
        print(f"{outcome.upper()} {name} {under or ''}\n{output[-1500:]}", flush=True)
    return outcome


def main() -> int:
    parser = argument_parser(__doc__, "tests.jsonl")
    parser.add_argument(
        "--only", nargs="+", default=["*"], metavar="PATTERN", help="such as 'Hopper*' 'Python.*'"
    )
    parser.add_argument(
        "--test-seconds",
        type=float,
        default=120,
        help="the limit for one test (default: %(default)s)",
    )
    parser.add_argument("--jobs", type=int, default=max(1, min(8, (os.cpu_count() or 1) // 2)))
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds

    with session(arguments.out) as results, ThreadPoolExecutor(arguments.jobs) as pool:

        def run_all(jobs: list[tuple[str, list[str]]], limit: float) -> Counter[str]:
            return Counter(
                pool.map(lambda job: run_test(job[0], job[1], limit, deadline, results), jobs)
            )

        names = list_tests(arguments.only)
        plain = run_all([(name, []) for name in names], arguments.test_seconds)
        print(f"Tests: {dict(plain)}", flush=True)

        sanitized: Counter[str] = Counter()
        # It works through NVIDIA's own driver.
        sanitizer = None if results.gpu()["name"].startswith("Simulated") else find_sanitizer()
        if sanitizer:
            command = [sanitizer, "--error-exitcode", "1"]
            chosen = [name for name in names if not NOT_SANITIZED.search(name)]
            sanitized = run_all(
                [(name, [*command, *tool]) for tool in SANITIZERS for name in chosen],
                SANITIZED_SECONDS,
            )
            print(f"Under compute-sanitizer, as far as time allowed: {dict(sanitized)}")
        else:
            print("There is no compute-sanitizer for this GPU, so nothing ran under it.")
        results.add(kind="summary", tests=plain, sanitized=sanitized if sanitizer else None)
    return 1 if set(plain) - {"passed", "skipped"} or sanitized["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
