"""The GPU that the benchmark runs on: its tensors, its clock and its ceilings."""

import math
import statistics
import time
from collections.abc import Callable, Sequence

from kit import Record
from peers import Function, Tensor, allow_tf32, torch

import kiln

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i8": torch.int8, "i64": torch.int64}
TURN_SECONDS = 0.005

# Queues one call.
Contender = Callable[[], object]


class Arena:
    """PyTorch cannot use the simulated GPU, so in a rehearsal its tensors are on the CPU."""

    def __init__(self, rehearsal: bool) -> None:
        self.rehearsal = rehearsal
        self.device = "cpu" if rehearsal else "cuda"
        torch.backends.cudnn.benchmark = True

    def random(self, type_name: str, shape: Sequence[int]) -> Tensor:
        if type_name == "i8":
            return torch.randint(-127, 128, shape, dtype=torch.int8, device=self.device)
        return torch.randn(shape, device=self.device).to(TYPES[type_name])

    def call_of(
        self, kernel: kiln.Kernel, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> Callable[[], None]:
        def call() -> None:
            kernel(*inputs, out=tuple(outputs))

        def call_on_copies() -> None:
            copies = [kiln.DeviceArray.copy_of(tensor, "cuda") for tensor in (*inputs, *outputs)]
            results = copies[len(inputs) :]
            kernel(*copies[: len(inputs)], out=tuple(results))
            for result, output in zip(results, outputs, strict=True):
                kiln.copy(result, output)

        return call_on_copies if self.rehearsal else call

    def seconds_of(self, contender: Contender, count: int) -> float:
        """Of one call, by the GPU's clock."""
        if self.rehearsal:
            began = time.perf_counter()
            contender()
            return time.perf_counter() - began
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # An idle GPU would start its clock, and then wait for the first launch.
        contender()
        start.record()
        for _ in range(count):
            contender()
        end.record()
        end.synchronize()
        return max(float(start.elapsed_time(end)) * 1e-3 / count, 1e-9)

    def race(self, contenders: dict[str, Contender]) -> dict[str, Record]:
        counts = {
            name: 1
            if self.rehearsal
            else min(math.ceil(TURN_SECONDS / self.seconds_of(contender, 1)), 1000)
            for name, contender in contenders.items()
        }
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for number in range(1 if self.rehearsal else 7):
            for name in list(contenders)[:: 1 if number % 2 == 0 else -1]:
                times[name].append(self.seconds_of(contenders[name], counts[name]))
        return {
            name: {"median_s": statistics.median(each), "least_s": min(each), "most_s": max(each)}
            for name, each in times.items()
        }

    def ceilings(self) -> dict[str, float]:
        """A copy's bytes a second, and cuBLAS's operations a second in each precision."""

        def rate(amount: float, function: Function, *tensors: Tensor) -> float:
            return amount / float(self.race({"": lambda: function(*tensors)})[""]["median_s"])

        side, floats = (64, 1 << 12) if self.rehearsal else (8192, 1 << 28)
        pair = [self.random("f32", [floats]) for _ in range(2)]
        rates = {"bytes": rate(8.0 * floats, torch.Tensor.copy_, *pair)}
        for precision in ("f32", "tf32", "bf16"):
            allow_tf32(precision == "tf32")
            pair = [self.random(precision.replace("tf", "f"), [side, side]) for _ in range(2)]
            rates[precision] = rate(2.0 * side**3, torch.mm, *pair)
        return rates
