"""How long a kernel takes to come: compiled, from a warm cache, and at ten times the size."""

import argparse
import statistics
import tempfile
import time
from typing import Any

import kiln
from rows import ROWS, Row

ROUNDS = 3
SCALE = 10
HEADING = f"""\
| Program             | Compiled, ms | At {SCALE}x | Cached, ms | Workspace, % of data | At {SCALE}x |
|---------------------|-------------:|-------:|-----------:|---------------------:|-------:|"""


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
    uncached = kiln.CacheOptions(mode=kiln.CacheMode.off)

    print(HEADING)
    columns: dict[str, list[float]] = {"Compiled": [], f"At {SCALE}x": [], "Cached": []}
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
            print(
                f"| {'`' + row.name + '`':19} | {cold:12.0f} | {large:6.0f} | {warm:10.2f} "
                f"| {shares[0]:20.1f} | {shares[1]:6.1f} |",
                flush=True,
            )
            for column, value in zip(columns.values(), (cold, large, warm), strict=True):
                column.append(value)
    print()
    for name, times in columns.items():
        print(f"{name}: median {statistics.median(times):.3g} ms, worst {max(times):.3g} ms.")


if __name__ == "__main__":
    main()
