"""How long a kernel takes to come: compiled, from a warm cache, and at ten times the size."""

import argparse
import statistics
import tempfile
import time
from typing import Any

from rows import ROWS, Row
from tables import Table

import kiln

ROUNDS = 7
SCALE = 10
TABLE = Table(
    {"Program": -19, "Compiled, ms": 12, f"At {SCALE}x, ms": 10, "Cached, ms": 10}
    | {"Workspace, % of inputs": 22, f"At {SCALE}x, %": 9}
)
SUMMARY = Table({"Kernel": -26, "Median program, ms": 18, "Slowest, ms": 11, "Which is": -19})


def time_to_compile(row: Row, scale: float, **options: Any) -> tuple[float, kiln.Kernel]:
    """In milliseconds, from the program's text. No earlier kernel is alive to be shared."""
    text, sizes = row.text, row.sizes(scale)
    times = []
    for _ in range(ROUNDS):
        kernel = None
        start = time.perf_counter()
        kernel = kiln.compile(kiln.parse(text), sizes=sizes, **options)
        times.append(1e3 * (time.perf_counter() - start))
    assert kernel is not None
    return statistics.median(times), kernel


def workspace_share(row: Row, scale: float, kernel: kiln.Kernel) -> float:
    arrays = row.inputs(row.sizes(scale))
    return float(100 * kernel.workspace_bytes(*arrays) / sum(array.nbytes for array in arrays))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench startup", description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--target", default="")
    options = vars(parser.parse_args())
    uncached = kiln.CacheOptions(mode="off")

    TABLE.print_heading()
    titles = "Compiled", f"Compiled at {SCALE}x the work", "Loaded from the cache"
    columns: dict[str, dict[str, float]] = {title: {} for title in titles}
    with tempfile.TemporaryDirectory() as folder:
        cache = f"{folder}/cache.db"
        for row in ROWS.values():
            cold, kernel = time_to_compile(row, 1, cache=uncached, **options)
            large, large_kernel = time_to_compile(row, SCALE, cache=uncached, **options)
            kiln.compile(kiln.parse(row.text), sizes=row.sizes(), cache=cache, **options)
            warm, cached = time_to_compile(row, 1, cache=cache, **options)
            if not cached.from_cache:
                raise SystemExit(f"{row.name} did not come from the cache")
            shares = workspace_share(row, 1, kernel), workspace_share(row, SCALE, large_kernel)
            times = f"{cold:.0f}", f"{large:.0f}", f"{warm:.1f}"
            TABLE.print_line(f"`{row.name}`", *times, *(f"{share:.1f}" for share in shares))
            for column, value in zip(columns.values(), (cold, large, warm), strict=True):
                column[row.name] = value
    print()
    SUMMARY.print_heading()
    for title, column in columns.items():
        slowest = max(column, key=column.__getitem__)
        median = statistics.median(column.values())
        SUMMARY.print_line(title, f"{median:.3g}", f"{column[slowest]:.3g}", f"`{slowest}`")


if __name__ == "__main__":
    main()
