"""How compile time grows with the number of stages in a program."""

import argparse
import time

from tables import Table

import kiln

STAGES = (100, 1000, 10000)
# One step defines t{n} from t{m}, in as many stages as it has lines.
STEPS = {
    "A chain of sums": "t{n}(i) = t{m}(i) + x(i)",
    "Diamonds": "a{n}(i) = t{m}(i) * 2\nb{n}(i) = t{m}(i) - x(i)\nt{n}(i) = a{n}(i) - b{n}(i)",
    "Clamped stencils": "t{n}(i) = (t{m}(max(i - 1, 0)) + t{m}(min(i + 1, N - 1))) * 0.5",
    "Reductions": "s{n}() = sum(k, t{m}(k))\nt{n}(i) = x(i) / s{n}()",
}


def seconds_to_compile(step: str, stages: int) -> float:
    count = stages // len(step.splitlines())
    lines = ["size N", "input x: f32[N]", "index i < N, k < N", "t0(i) = x(i)"]
    lines += [step.format(n=n + 1, m=n) for n in range(count)] + [f"output t{count}"]
    start = time.perf_counter()
    kiln.compile(kiln.parse("\n".join(lines)), cache=kiln.CacheOptions(mode="off"))
    return time.perf_counter() - start


def main() -> None:
    argparse.ArgumentParser(prog="scripts/bench scaling", description=__doc__).parse_args()
    table = Table({"Program": -16} | {f"{count:,} stages, s": 16 for count in STAGES})
    table.print_heading()
    for name, step in STEPS.items():
        table.print_line(name, *(f"{seconds_to_compile(step, count):.2f}" for count in STAGES))


if __name__ == "__main__":
    main()
