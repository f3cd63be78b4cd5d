"""What is counted in a build. Kiln's code and Triton's go through the same functions."""

import math
from collections import Counter
from dataclasses import dataclass

import sass
from builds import Build, Launch, Target

HALF_BYTES = 2


@dataclass(frozen=True)
class Measure:
    title: str
    decimals: int = 0
    # Whether its limit is a least value, rather than a greatest.
    is_floor: bool = False

    def meets(self, figure: float | None, limit: float) -> bool:
        """As it is printed. A figure that could not be counted meets no limit."""
        if figure is None:
            return False
        shown = round(figure, self.decimals)
        return shown >= limit if self.is_floor else shown <= limit


OVERHEAD = Measure("Overhead", 2)
STORE = Measure("Bytes in one store", is_floor=True)
PER_ELEMENT = Measure("Instructions an element", 1)
RUN_TIME = Measure("Instructions with run-time sizes, over those with constants", 2)
PRODUCTS = Measure("Backward products")
OFF_TENSOR_CORES = Measure("Backward products that miss the tensor cores")
KERNELS = Measure("Decoding: kernels")
WARPS = Measure("Decoding: warps for each multiprocessor", 1, is_floor=True)
LOADS = Measure("Decoding: 16-byte loads a trip", is_floor=True)
SPILLS = Measure("Spilled bytes")
MEASURES = [
    *(OVERHEAD, STORE, PER_ELEMENT, RUN_TIME, PRODUCTS, OFF_TENSOR_CORES),
    *(KERNELS, WARPS, LOADS, SPILLS),
]


def innermost_trips(code: sass.Kernel, needs: tuple[str, ...]) -> list[sass.Trace]:
    """Of the loops that have each of these opcodes, and hold no other such loop."""
    trips = {loop: code.trip(loop) for loop in code.loops}
    loops = [loop for loop, trip in trips.items() if all(map(trip.count, needs))]
    return [trips[loop] for loop in loops if not any(other.body < loop.body for other in loops)]


def unrolled(trace: sass.Trace) -> sass.Trace:
    """A main loop that the compiler has unrolled whole: from its first product to its last."""
    places = [n for n, each in enumerate(trace.code) if each.work]
    return sass.Trace(trace.code[places[0] : places[-1] + 1])


def main_trip(build: Build, needs: tuple[str, ...]) -> sass.Trace | None:
    """The leanest loop of the first kernel that has one. Any other is for masks or edges."""
    for launch in build.launches:
        # A loop that stores is a persistent block's loop over its tiles.
        trips = [
            unrolled(trip) if trip.stored else trip for trip in innermost_trips(launch.code, needs)
        ]
        if trips:
            return min(trips, key=lambda trip: len(trip.code) / trip.work)
        whole = launch.code.trace(launch.code.whole_path())
        if all(map(whole.count, needs)):
            return unrolled(whole)
    return None


def overhead(trip: sass.Trace) -> float:
    return sum(not each.work for each in trip.code) / trip.work


def store_width(build: Build) -> float | None:
    """The width of store that carries most of the bytes, in the first kernel with a product."""
    for launch in build.launches:
        if launch.code.trace(launch.code.order).work:
            whole = launch.code.trace(launch.code.whole_path())
            carried: Counter[int] = Counter()
            for each in whole.code:
                carried[each.stored] += each.stored
            return max(carried, key=lambda width: (carried[width], width)) or None
    return None


def instructions_an_element(build: Build, elements: int, large_inputs: int) -> float | None:
    """Of 16-bit data. A loop is taken to run until it has covered its thread's elements."""
    total = stored = 0.0
    for launch in build.launches:
        code, threads = launch.code, launch.blocks * launch.threads
        path = code.whole_path()
        runs = dict.fromkeys(path, 1.0)
        # An inner loop comes later, and so decides for its own blocks.
        for loop in code.loops:
            trip = code.trip(loop)
            from_shared = sum(each.width for each in trip.code if each.family == "LDS")
            moved = trip.stored or trip.loaded / large_inputs or from_shared
            if moved and loop.head in runs:
                trips = math.ceil(elements / threads * HALF_BYTES / moved)
                runs |= dict.fromkeys(loop.body & runs.keys(), trips)
        total += threads * sum(len(code.blocks[block].code) * runs[block] for block in path)
        stored += threads * sum(code.trace([block]).stored * runs[block] for block in path)
    # A path that does not write the whole result has missed some of the work.
    return total / elements if stored >= elements * HALF_BYTES else None


def streaming_trip(code: sass.Kernel) -> sass.Trace:
    """Of the innermost loop that loads the most from global memory, or else the whole kernel."""
    trips = {loop: code.trip(loop) for loop in code.loops}
    loops = [loop for loop, trip in trips.items() if trip.loaded]
    inner = [trips[loop] for loop in loops if not any(other.body < loop.body for other in loops)]
    return max(inner, key=lambda trip: trip.loaded, default=code.trace(code.whole_path()))


def wide_loads(trip: sass.Trace) -> int:
    return sum(each.loaded // 16 for each in trip.code)


def resident_warps(launch: Launch, target: Target) -> float:
    """What the grid supplies, or what a multiprocessor can hold if that is less."""
    warps = math.ceil(launch.threads / 32)
    # Each quarter of a multiprocessor has 16,384 registers, and gives a thread a multiple of 8.
    by_registers = 4 * (16384 // (32 * 8 * math.ceil(launch.registers / 8))) // warps
    # The system takes 1 KB of shared memory for each block.
    by_shared = target.shared_bytes // (launch.shared_bytes + 1024)
    held = min(32, 64 // warps, by_registers, by_shared)
    return warps * min(held, launch.blocks / target.multiprocessors)
