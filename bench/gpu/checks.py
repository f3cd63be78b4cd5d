"""Whether an answer is right: element by element, and the same at every call."""

import math
from collections.abc import Callable, Sequence

from peers import Tensor, torch

# What error_of() may give. A tile that has used one stale stage of its pipeline, out of the 256 in
# a product of depth 8,192, is wrong by about 0.2.
TOLERANCE = {"f32": 1e-4, "tf32": 4e-3, "bf16": 3e-2}


def error_of(actual: Tensor, expected: Tensor) -> float:
    """The worst element's error, relative to its own size plus a typical element's.

    The second term allows for sums that cancel. It is the root mean square of the element's row,
    or of the whole tensor if that is larger. A NaN gives 1, which is the most.
    """
    squares = expected.square()
    typical = squares.mean(-1, keepdim=True).clamp(min=squares.mean()).sqrt()
    error = float(((actual.to(expected.dtype) - expected).abs() / (expected.abs() + typical)).max())
    return error if error < 1 else 1.0


def poison(outputs: Sequence[Tensor]) -> None:
    """So that an element that a call does not write cannot pass."""
    for output in outputs:
        output.fill_(math.nan if output.is_floating_point() else -1)


def unsteady_calls(call: Callable[[], None], outputs: Sequence[Tensor], repeats: int) -> int:
    """How many more calls leave other bits than those that `outputs` hold now, as a race would."""
    bits = [output.view(torch.uint8) for output in outputs]
    first = [each.clone() for each in bits]
    count = 0
    for _ in range(repeats):
        poison(outputs)
        call()
        count += not all(map(torch.equal, bits, first))
    return count
