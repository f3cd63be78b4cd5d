"""Counts instructions in Kiln's default CUDA kernels and in Triton's. See docs/gpu-counts.md."""

import argparse
import fnmatch
import functools
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import measures
import sass
from builds import TARGETS, Build, Target, Tools
from cases import CASES, Case
from measures import MEASURES, Measure

import kiln

PAGE = Path(__file__).resolve().parents[2] / "docs" / "gpu-counts.md"
RECORDED = re.compile(r"(?s)(<!-- scripts/gpu-counts --record -->\n).*?(<!-- end -->)")

Figures = dict[Measure, float | None]


@dataclass(frozen=True)
class Result:
    case: str
    target: str
    kiln: Figures
    triton: Figures
    limits: dict[Measure, float]
    # The instructions that were counted, for each of the two.
    details: list[str]

    def misses(self) -> list[Measure]:
        return [m for m, limit in self.limits.items() if not m.meets(self.kiln[m], limit)]


def explain(case: Case, target: Target) -> kiln.Explanation:
    """With run-time sizes, this describes the variant that a call with the case's sizes runs."""
    program = case.program()
    return kiln.explain(
        program,
        "cuda",
        sizes={name: size for name, size in case.sizes.items() if name not in case.dynamic},
        typical_sizes={name: case.sizes[name] for name in case.dynamic},
        schedule=case.for_mma if target.capability == 90 and not target.uses_wgmma else None,
        target=target.architecture,
        tf32=case.tf32,
        cache=kiln.CacheOptions(mode="off"),
        measure=False,
    )


def limits_of(case: Case, target: Target) -> dict[Measure, float]:
    limit = case.wgmma_limit if target.uses_wgmma and case.wgmma_limit else case.limit
    limits: dict[Measure, float | None] = {measures.SPILLS: 0}
    if case.dynamic and case.kind != "other":
        limits[measures.RUN_TIME] = 1.25
    elif case.kind in ("product", "attention"):
        limits[measures.OVERHEAD] = limit
        if case.kind == "product" and case.aligned:
            limits[measures.STORE] = 16
    elif case.kind == "rows":
        limits[measures.PER_ELEMENT] = limit
    elif case.kind == "backward":
        limits |= {measures.PRODUCTS: limit, measures.OFF_TENSOR_CORES: 0}
    elif case.kind == "decoding":
        limits |= {measures.KERNELS: 2, measures.WARPS: 16, measures.LOADS: 4}
    return {measure: limit for measure, limit in limits.items() if limit is not None}


@dataclass
class Counted:
    figures: Figures
    # The instructions for a fixed amount of work, and the path that they were counted on.
    cost: float | None = None
    path: sass.Trace | None = None


def count(case: Case, target: Target, build: Build) -> Counted:
    found = Counted({measures.SPILLS: max(launch.spill_bytes for launch in build.launches)})
    figures = found.figures
    if case.kind in ("product", "attention"):
        # Attention's main loop is the one with the exponentials, even if a product has its own.
        also = ("MUFU.EX2",) if case.kind == "attention" else ()
        on_wgmma = measures.main_trip(build, ("HGMMA", *also)) if target.uses_wgmma else None
        trip = found.path = on_wgmma or measures.main_trip(build, ("HMMA", *also))
        found.cost = len(trip.code) / trip.work if trip else None
        figures[measures.OVERHEAD] = measures.overhead(trip) if trip else None
        if case.kind == "product":
            figures[measures.STORE] = measures.store_width(build)
    elif case.kind == "rows":
        inputs = sum(each.rank == 2 for each in case.program().inputs)
        elements = case.sizes["M"] * case.sizes["N"]
        found.cost = measures.instructions_an_element(build, elements, inputs)
        figures[measures.PER_ELEMENT] = found.cost
        found.path = build.launches[0].code.trace(build.launches[0].code.whole_path())
    elif case.kind == "backward":
        # None found would mean that the tile IR's text has changed.
        figures[measures.PRODUCTS] = len(build.products) or None
        figures[measures.OFF_TENSOR_CORES] = build.products.count(False)
    elif case.kind == "decoding":
        # The worst of the kernels that read the cache. Another only combines their results.
        readers = [each for each in build.launches if {"k", "v"}.intersection(each.arguments)]
        trips = (measures.streaming_trip(each.code) for each in readers)
        warps = (measures.resident_warps(each, target) for each in readers)
        found.path = min(trips, key=measures.wide_loads, default=None)
        figures[measures.KERNELS] = len(build.launches)
        figures[measures.WARPS] = min(warps, default=None)
        figures[measures.LOADS] = measures.wide_loads(found.path) if found.path else None
    return found


def run(tools: Tools, with_triton: bool, job: tuple[str, str]) -> Result:
    case, target = CASES[job[0]], TARGETS[job[1]]
    details: list[str] = []

    def build_with(compiler: str, case: Case) -> Build:
        if compiler == "Kiln":
            return tools.of_kiln(explain(case, target))
        return tools.of_triton(case.triton(target), target, bool(case.dynamic))

    def figures_of(compiler: str) -> Figures:
        build = build_with(compiler, case)
        found = count(case, target, build)
        details.extend(
            f"{compiler}: {each.blocks} blocks of {each.threads} threads, "
            f"{each.registers} registers, {each.shared_bytes} shared bytes"
            for each in build.launches
        )
        if found.path:
            details.append(f"{compiler}'s path of {found.path}")
        if case.dynamic and case.kind != "other":
            fixed = count(case, target, build_with(compiler, replace(case, dynamic=()))).cost
            ratio = found.cost / fixed if found.cost and fixed else None
            return {measures.RUN_TIME: ratio, measures.SPILLS: found.figures[measures.SPILLS]}
        return found.figures

    ours = figures_of("Kiln")
    theirs = figures_of("Triton") if with_triton and case.triton(target) else {}
    return Result(*job, ours, theirs, limits_of(case, target), details)


def text_of(measure: Measure, figure: float | None) -> str:
    if figure is None:
        return "not found"
    if measure == measures.STORE and figure == sass.TMA_BYTES:
        return "TMA"
    return f"{figure:.{measure.decimals}f}"


def cells_of(measure: Measure, result: Result | None) -> list[str]:
    if result is None or measure not in result.kiln:
        return ["", "", ""]
    ours = text_of(measure, result.kiln[measure])
    return [
        f"**{ours}**" if measure in result.misses() else ours,
        text_of(measure, result.triton[measure]) if measure in result.triton else "",
        f"{result.limits[measure]:g}" if measure in result.limits else "",
    ]


def table_of(measure: Measure, results: list[Result]) -> Iterator[str]:
    """In Markdown, with columns that line up."""
    results = [each for each in results if measure in each.kiln]
    if measure == measures.SPILLS:
        spilling = {each.case for each in results if each.kiln[measure]}
        yield f"Kiln spills in {len(spilling)} of {len({each.case for each in results})} cases.\n"
        results = [each for each in results if each.case in spilling]
    if not results:
        return
    found = {(each.case, each.target): each for each in results}
    targets = [name for name in TARGETS if any(each.target == name for each in results)]
    rows = [["Case", *(title for name in targets for title in (name, "Triton", "Limit"))]]
    for case in dict.fromkeys(each.case for each in results):
        cells = (cell for name in targets for cell in cells_of(measure, found.get((case, name))))
        rows.append([f"`{case}`", *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    for case, *rest in rows:
        figures = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        yield f"| {' | '.join([case.ljust(widths[0]), *figures])} |"
    yield ""


def report(results: list[Result]) -> str:
    lines = []
    for measure in MEASURES:
        if any(measure in each.kiln for each in results):
            lines += [f"### {measure.title}\n", *table_of(measure, results)]
    missed = sum(len(each.misses()) for each in results)
    lines.append(f"{missed} of {sum(len(each.limits) for each in results)} limits are missed.\n")
    return "\n".join(lines)


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-counts", description=__doc__, epilog=f"The cases: {', '.join(CASES)}."
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="names, or patterns with *")
    parser.add_argument("--target", action="append", choices=list(TARGETS), help="default: all")
    parser.add_argument("--no-triton", action="store_true", help="count only Kiln's kernels")
    parser.add_argument("--paths", action="store_true", help="list the instructions counted")
    parser.add_argument("--jobs", type=int, help="default: one for each processor")
    parser.add_argument("--record", action="store_true", help=f"rewrite the tables of {PAGE.name}")
    arguments = parser.parse_intermixed_args()
    if arguments.record and (arguments.cases or arguments.target or arguments.no_triton):
        parser.error("--record needs every case and target, and Triton")
    if arguments.jobs is not None and arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    names: list[str] = []
    for pattern in arguments.cases or ["*"]:
        names += fnmatch.filter(CASES, pattern) or parser.error(f"no case is called {pattern}")
    return arguments, list(dict.fromkeys(names))


def main() -> int:
    arguments, names = parse_arguments()
    # scripts/gpu-counts installs these.
    tools = Tools(
        *(Path(os.environ[f"KILN_COUNTS_{name}"]) for name in ("TRITON", "PTXAS", "KEPT"))
    )
    jobs = [
        (name, target)
        for name in names
        for target in dict.fromkeys(arguments.target or TARGETS)
        if target != "sm_90_mma" or CASES[name].for_mma
    ]
    if not jobs:
        sys.exit("None of these cases runs on wgmma, so none has a form for sm_90_mma.")
    results = []
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for result in pool.map(functools.partial(run, tools, not arguments.no_triton), jobs):
            results.append(result)
            print(f"{result.case} for {result.target}", file=sys.stderr, flush=True)
            if arguments.paths:
                print(*(f"  {line}" for line in result.details), sep="\n", file=sys.stderr)
    text = report(results)
    print(text, end="")
    if arguments.record:
        PAGE.write_text(RECORDED.sub(lambda at: f"{at[1]}\n{text}\n{at[2]}", PAGE.read_text()))
    return 1 if any(each.misses() for each in results) else 0


if __name__ == "__main__":
    sys.exit(main())
