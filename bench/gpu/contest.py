"""The process in which Kiln and its peers take turns. run_bench.py starts it.

contest.py RESULTS DEADLINE real|rehearsal CASE...
"""

import functools
import json
import math
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kit import Record, Results  # isort: split

from arena import TYPES, Arena, Contender
from checks import TOLERANCE, error_of, poison, unsteady_calls
from peers import Function, Tensor, allow_tf32, peers_of, reference_of, torch
from suite import CASES, Case

import kiln

REPEATS = 100
# The longest that one step may take, besides its tuning. A simulated call can take seconds.
STEP_SECONDS = {"real": 60, "rehearsal": 900}
# With less than this for each case that is left, there is no time for torch.compile.
COMPILE_SECONDS = 6


def with_gradients(function: Function) -> Function:
    """As kiln.value_and_grad: from the inputs and a seed, to the output and the gradients."""

    def both(*arguments: Tensor) -> Tensor:
        *inputs, seed = arguments
        inputs = [tensor.detach().requires_grad_() for tensor in inputs]
        output = function(*inputs)
        return output.detach(), *torch.autograd.grad(output, inputs, seed)

    return both


def as_tuple(results: Tensor) -> tuple[Tensor, ...]:
    return results if isinstance(results, tuple) else (results,)


class Contest:
    """One case. Its record is saved before each step, so a hang or a crash loses only that."""

    def __init__(self, name: str, mode: str, arena: Arena, results: Results) -> None:
        self.case: Case = CASES[name]
        self.mode, self.arena, self.results = mode, arena, results
        self.sizes = self.case.values(arena.rehearsal)
        self.details: dict[str, Record] = {}
        self.contenders: dict[str, Contender] = {}
        self.record: Record = {
            "case": name,
            "rehearsal": arena.rehearsal,
            "precision": self.case.precision,
            "sizes": self.sizes,
            "contenders": self.details,
        }

    def begin(self, step: str, extra_seconds: float = 0) -> None:
        self.results.add(kind="step", step=step, **self.record)
        # Left to its default action, this ends a process that hangs even inside the driver.
        signal.alarm(math.ceil(extra_seconds) + STEP_SECONDS[self.mode])

    def options(self, rehearsal: bool) -> dict[str, Any]:
        return {
            "typical_sizes" if self.case.dynamic else "sizes": self.case.values(rehearsal),
            "schedule": self.case.schedule or None,
            "tf32": self.case.precision == "tf32",
        }

    def whole(self, function: Function) -> Function:
        return with_gradients(function) if self.case.gradient else function

    def check_grid(self, multiprocessors: int) -> None:
        """A race may show only when every multiprocessor is busy. This compiles at full size."""
        self.begin("full size")
        found = kiln.explain(self.case.build(False), "cuda", measure=False, **self.options(False))
        kernels = self.record["kernels"] = json.loads(found.to_json())["kernels"]
        blocks = max(kernel["blocks"] for kernel in kernels)
        if blocks < multiprocessors and not self.case.small:
            self.record["error"] = f"{blocks} blocks do not fill {multiprocessors} multiprocessors"

    def input(self, name: str, type_name: str, shape: list[int]) -> Tensor:
        """A paged cache has its pages in random order, and sequences that end in the last two."""
        if name == "table":
            values = torch.randperm(self.sizes["Pool"])[: math.prod(shape)].reshape(shape)
        elif name == "length":
            page = self.sizes["Page"]
            values = self.sizes["Pages"] * page - torch.randint(2 * page, shape)
        else:
            return self.arena.random(type_name, shape)
        return values.to(self.arena.device, torch.int32)

    def make_data(self, ceilings: dict[str, float]) -> None:
        self.begin("reference")
        case, rehearsal = self.case, self.arena.rehearsal
        torch.manual_seed(1)
        self.inputs = [self.input(*each) for each in case.inputs(rehearsal)]
        reference = reference_of(case.program)
        if case.gradient:
            self.inputs.append(torch.randn_like(reference(*self.inputs)).contiguous())
        wide = [tensor.double() for tensor in self.inputs]
        expected = as_tuple(self.whole(reference)(*wide))
        self.outputs = [
            torch.empty(like.shape, dtype=TYPES[output.type.name], device=like.device)
            for like, output in zip(expected, case.build(rehearsal).outputs, strict=True)
        ]
        self.expected = [case.judged(each, *self.inputs) for each in expected]

        moved = sum(tensor.nbytes for tensor in (*self.inputs, *self.outputs))
        operations = case.operations(self.sizes) * (3 if case.gradient else 1)
        floor = max(moved / ceilings["bytes"], operations / ceilings[case.precision])
        self.record.update(bytes=moved, operations=operations, floor_s=floor)

    def error_of(self, outputs: Sequence[Tensor]) -> float:
        return max(
            error_of(self.case.judged(output, *self.inputs), expected)
            for output, expected in zip(outputs, self.expected, strict=True)
        )

    def enter_kiln(self, name: str, tuning_s: float) -> None:
        self.begin(name, tuning_s)
        rehearsal = self.arena.rehearsal
        program, options = self.case.build(rehearsal), self.options(rehearsal)
        details = self.details[name] = {}
        if tuning_s > 0:
            best = kiln.tune(program, "cuda", budget=tuning_s, **options)
            details["trials"] = best.trials
            details["faults"] = [
                {"message": fault.message, "schedule": str(fault.schedule)} for fault in best.faults
            ]
        else:
            options["cache"] = kiln.CacheOptions(mode="off")
        kernel = kiln.compile(program, "cuda", **options)
        details["schedule"] = str(kernel.schedule)

        call = self.arena.call_of(kernel, self.inputs, self.outputs)
        poison(self.outputs)
        call()
        kiln.synchronize("cuda")
        error = details["error"] = self.error_of(self.outputs)
        repeats = details["repeats"] = 1 if self.arena.rehearsal else REPEATS
        unsteady = details["unsteady"] = unsteady_calls(call, self.outputs, repeats)
        if error > (tolerance := TOLERANCE[self.case.precision]):
            self.record["error"] = f"{name} is wrong by {error:.2g}, above {tolerance}"
        elif unsteady:
            self.record["error"] = f"{name} gave other bits in {unsteady} of {repeats} repeats"
        self.enter(name, call)

    def enter_peer(self, name: str, function: Function) -> None:
        self.begin(f"peer {name}")
        call = functools.partial(self.whole(function), *self.inputs)
        try:
            self.details[name] = {"error": self.error_of(as_tuple(call()))}
        except Exception as failure:
            self.details[name] = {"failure": str(failure)[:1000]}
            return
        self.enter(name, call)

    def enter(self, name: str, contender: Contender) -> None:
        """All take turns again, so that the times in a record come from one race."""
        self.contenders[name] = contender
        for each, timing in self.arena.race(self.contenders).items():
            self.details[each].update(timing)
        if "kiln" not in self.contenders:
            return
        times = {each: self.details[each]["median_s"] for each in self.contenders}
        ours = times["kiln"]
        self.record["share_of_ceiling"] = self.record["floor_s"] / ours
        if peers := [each for each in times if not each.startswith("kiln")]:
            fastest = self.record["fastest_peer"] = min(peers, key=times.__getitem__)
            self.record["speed_vs_fastest_peer"] = times[fastest] / ours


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
        tuning_s = 0.5 if arena.rehearsal else max(0.5 * share - 2, 0.5)
        print(f"{name}: tuning for {tuning_s:.1f} s", flush=True)
        contest = Contest(name, mode, arena, results)
        try:
            if arena.rehearsal:
                contest.check_grid(results.gpu()["multiprocessors"])
            contest.make_data(ceilings)
            # Kiln and its tuner need the memory that the reference has left in PyTorch's cache.
            torch.cuda.empty_cache()
            contest.enter_kiln("kiln_default", 0)
            contest.enter_kiln("kiln", tuning_s)
            allow_tf32(contest.case.precision == "tf32")
            # It takes far longer for the CPU, so a rehearsal tries it on only a few cases.
            compiles = contest.case.small if arena.rehearsal else share >= COMPILE_SECONDS
            for peer, function in peers_of(contest.case.program).items():
                if peer == "torch.compile" and not compiles:
                    contest.details[peer] = {"failure": "there was no time to compile it"}
                else:
                    contest.enter_peer(peer, function)
        except Exception as failure:
            # CUDA may have ended for this process, so run_bench.py starts another.
            results.add(kind="failure", reason=str(failure) or repr(failure))
            return 1
        results.add(kind="case", **contest.record)
    return 0


if __name__ == "__main__":
    sys.exit(main())
