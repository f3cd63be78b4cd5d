"""The process in which Kiln and its peers take turns. run_bench.py starts it.

contest.py RESULTS DEADLINE real|rehearsal CASE...
"""

import functools
import math
import signal
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import bridge
from kit import Record, Results
from peers import Function, Tensor, allow_tf32, peers_of, reference_of, torch
from suite import CASES, Case

# Queues so many calls.
Contender = Callable[[int], object]

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i8": torch.int8, "i64": torch.int64}
# Of the reference's norm. For labels, of their count.
TOLERANCE = {"f32": 1e-4, "tf32": 2e-3, "bf16": 1e-2, "labels": 1e-3}
TURN_SECONDS = 0.005


def repeated(function: Function, *tensors: Tensor) -> Contender:
    def enqueue(count: int) -> None:
        for _ in range(count):
            function(*tensors)

    return enqueue


def call_kiln(kernel: str, count: int) -> None:
    bridge.ask("call", kernel=kernel, count=count)


def error_of(actual: Tensor, expected: Tensor) -> float:
    """At most 1, which is also what a NaN gives."""
    if expected.is_floating_point():
        error = float((actual.float() - expected).norm() / expected.norm())
    else:
        error = float((actual != expected).float().mean())
    return error if error < 1 else 1.0


class Arena:
    def __init__(self, rehearsal: bool) -> None:
        self.rehearsal = rehearsal
        self.device = "cpu" if rehearsal else "cuda"
        torch.backends.cudnn.benchmark = True

    def random(self, type_name: str, shape: list[int]) -> Tensor:
        if type_name == "i8":
            return torch.randint(-127, 128, shape, dtype=torch.int8, device=self.device)
        return torch.randn(shape, device=self.device).to(TYPES[type_name])

    def seconds_of(self, contender: Contender, count: int) -> float:
        """Of one call, by the GPU's clock."""
        if self.rehearsal:
            began = time.perf_counter()
            contender(count)
            return (time.perf_counter() - began) / count
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # An idle GPU would start its clock, and then wait for the first launch.
        contender(1)
        start.record()
        contender(count)
        end.record()
        end.synchronize()
        return max(float(start.elapsed_time(end)) * 1e-3 / count, 1e-9)

    def race(self, contenders: dict[str, Contender]) -> dict[str, Record]:
        most_calls, rounds = (1, 2) if self.rehearsal else (1000, 7)
        counts = {
            name: min(math.ceil(TURN_SECONDS / self.seconds_of(contender, 1)), most_calls)
            for name, contender in contenders.items()
        }
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for number in range(rounds):
            for name in list(contenders)[:: 1 if number % 2 == 0 else -1]:
                times[name].append(self.seconds_of(contenders[name], counts[name]))
        return {
            name: {"median_s": statistics.median(each), "least_s": min(each), "most_s": max(each)}
            for name, each in times.items()
        }

    def ceilings(self) -> dict[str, float]:
        """A copy's bytes a second, and cuBLAS's operations a second in each precision."""

        def rate(amount: float, function: Function, *tensors: Tensor) -> float:
            return amount / float(self.race({"": repeated(function, *tensors)})[""]["median_s"])

        side, floats = (64, 1 << 12) if self.rehearsal else (8192, 1 << 28)
        pair = [self.random("f32", [floats]) for _ in range(2)]
        rates = {"bytes": rate(8.0 * floats, torch.Tensor.copy_, *pair)}
        for precision in ("f32", "tf32", "bf16"):
            allow_tf32(precision == "tf32")
            pair = [self.random(precision.replace("tf", "f"), [side, side]) for _ in range(2)]
            rates[precision] = rate(2.0 * side**3, torch.mm, *pair)
        return rates

    def hold(self, case: Case, tuning_s: float, ceilings: dict[str, float], record: Record) -> None:
        """Fills in `record` as it goes, so that a failure keeps what was found before it."""
        found = bridge.ask(
            "open",
            text=case.text(self.rehearsal),
            schedule=case.schedule,
            tf32=case.precision == "tf32",
        )
        torch.manual_seed(1)
        tensors = [self.random(each["type"], each["shape"]) for each in found["arguments"]]
        *inputs, output = tensors
        bridge.ask("attach", addresses=[t.data_ptr() for t in tensors], on_host=self.rehearsal)

        allow_tf32(False)
        widened = [t.float() if t.is_floating_point() else t for t in inputs]
        expected = reference_of(case.program)(*widened)
        tolerance = TOLERANCE[case.precision if output.is_floating_point() else "labels"]
        allow_tf32(case.precision == "tf32")

        details = record["contenders"] = {}
        contenders: dict[str, Contender] = {}
        for name, seconds in (("kiln_default", 0.0), ("kiln", tuning_s)):
            details[name] = bridge.ask("build", kernel=name, tuning_s=seconds)
            contenders[name] = functools.partial(call_kiln, name)
            output.fill_(math.nan if output.is_floating_point() else -1)
            contenders[name](1)
            bridge.ask("finish")
            error = details[name]["relative_error"] = error_of(output, expected)
            if error > tolerance:
                raise RuntimeError(f"{name} is wrong by {error:.2g}, above {tolerance}")

        peers = record["peers"] = []
        for name, function in peers_of(case.program).items():
            try:
                details[name] = {"relative_error": error_of(function(*inputs), expected)}
            except Exception as failure:
                details[name] = {"failure": str(failure)[:1000]}
                continue
            contenders[name] = repeated(function, *inputs)
            peers.append(name)

        for name, timing in self.race(contenders).items():
            details[name].update(timing)
        bridge.ask("finish")

        ours = details["kiln"]["median_s"]
        fastest = record["fastest_peer"] = min(peers, key=lambda name: details[name]["median_s"])
        record["speed_vs_fastest_peer"] = details[fastest]["median_s"] / ours
        record["bytes"] = sum(t.numel() * t.element_size() for t in tensors)
        record["operations"] = case.operations(case.values(self.rehearsal))
        record["floor_s"] = max(
            record["bytes"] / ceilings["bytes"], record["operations"] / ceilings[case.precision]
        )
        record["share_of_ceiling"] = record["floor_s"] / ours


def main() -> int:
    path, deadline, mode, *names = sys.argv[1:]
    results = Results(Path(path))
    arena = Arena(mode == "rehearsal")
    ceilings = arena.ceilings()
    results.add(
        kind="ceilings", rehearsal=arena.rehearsal, per_second=ceilings, torch=torch.__version__
    )
    for place, name in enumerate(names):
        # The rest of a case's share goes to compiling the peers, checking and timing.
        share = (float(deadline) - time.monotonic()) / (len(names) - place)
        tuning_s = max(0.5 * share - 2, 0.5)
        case = CASES[name]
        record: Record = {"kind": "case", "case": name, "rehearsal": arena.rehearsal}
        record.update(precision=case.precision, sizes=case.values(arena.rehearsal))
        print(f"{name}: tuning for {tuning_s:.1f} s", flush=True)
        results.add(kind="started", case=name)
        # Left to its default action, this ends a process that hangs even inside the driver.
        signal.alarm(math.ceil(tuning_s) + 90)
        try:
            arena.hold(case, tuning_s, ceilings, record)
        except Exception as failure:
            results.add(**record, error=str(failure) or repr(failure))
            return 1
        results.add(**record)
    return 0


if __name__ == "__main__":
    sys.exit(main())
