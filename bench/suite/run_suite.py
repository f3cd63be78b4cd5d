"""Times the suite's programs in Kiln and in its peers. scripts/bench sets up their libraries."""

import argparse
import dataclasses
import json
import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from results import SUMMARY, TABLE, Result, draw, milliseconds, print_line, print_summary
from rows import CORE, OTHER_KINDS, ROWS

FAMILIES = ["blas", "halide", "jax", "torch"]


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("programs", nargs="*", metavar="PROGRAM", help=f"of: {' '.join(ROWS)} (default: all)")
    add("--budget", type=float, default=10, help="seconds of tuning for each; 0 for none")
    add("--cache", help="keep the tunings here, and use those that it has")
    add("--rounds", type=int, default=7)
    add("--threads", type=int, default=min(2, len(os.sched_getaffinity(0))))
    add("--scale", type=float, default=1, help="multiply each program's work by this")
    add("--target", default="", help="Kiln's instruction set")
    add("--fast-math", action="store_true", help="also time Kiln with fast_math")
    add("--peers", nargs="+", choices=FAMILIES, default=FAMILIES)
    add("--all-peers", action="store_true", help="print each peer's time, not only the best")
    add("--out", type=Path, default=Path("build/bench"), help="for suite.json and suite.svg")
    add("--library", action="append", default=[], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.programs if name not in ROWS]:
        parser.error(f"there is no program {unknown[0]}; there are {', '.join(ROWS)}")
    return arguments


def run(arguments: argparse.Namespace, cache: str) -> list[Result]:
    # XLA counts the processors that it may use, when it is loaded.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    import with_blas
    import with_halide
    import with_jax
    import with_torch
    from compare import Settings, compare

    versions = [peer.start(arguments.threads) for peer in (with_torch, with_jax, with_halide)]
    versions += with_blas.start(arguments.threads, arguments.library)
    print(f"Peers: {', '.join(versions)}; {arguments.threads} threads each.\n")
    TABLE.print_heading()
    given: dict[str, Any] = vars(arguments) | {"cache": cache}
    settings = Settings(**{field.name: given[field.name] for field in dataclasses.fields(Settings)})

    results = []
    for name in arguments.programs or ROWS:
        results.append(result := compare(ROWS[name], settings))
        print_line(result)
        if arguments.all_peers:
            for peer, seconds in result.peers.items():
                print(f"    {peer}: {milliseconds(statistics.median(seconds))}", flush=True)
    return results


def main() -> None:
    arguments = read_arguments()
    with tempfile.TemporaryDirectory() as folder:
        results = run(arguments, arguments.cache or f"{folder}/cache.db")
    print()
    SUMMARY.print_heading()
    for kind, rows in ("core programs", CORE), ("of other kinds", OTHER_KINDS):
        if chosen := [result for result in results if ROWS[result.name] in rows]:
            print_summary(kind, chosen)

    arguments.out.mkdir(parents=True, exist_ok=True)
    records = [dataclasses.asdict(result) for result in results]
    (arguments.out / "suite.json").write_text(json.dumps(records, indent=1))
    draw(results, arguments.out / "suite.svg")
    print(f"\nEvery round of every contender, and the chart: {arguments.out}/suite.json and .svg")


if __name__ == "__main__":
    main()
