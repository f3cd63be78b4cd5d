"""A differentiable program as a PyTorch autograd function.

For example::

    layer = kiln.torch.Function(program, sizes={"K": 768})
    layer(x, w).sum().backward()
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import torch

import kiln
from kiln._protocols import Sizes

__all__ = ["Function"]

_FLOATS = (kiln.f64, kiln.f32, kiln.f16, kiln.bf16)


class Function:
    """A program as a differentiable PyTorch function, which is called on tensors of one device.

    The keywords are those of `kiln.compile`. Its kernels are compiled on first use, for just the
    gradients that the inputs require.
    """

    def __init__(
        self,
        program: kiln.Program,
        *,
        sizes: Sizes | None = None,
        typical_sizes: Sizes | None = None,
        threads: int = 0,
        cache: kiln.CacheOptions | str | PathLike[str] | None = None,
        tf32: bool = False,
        fast_math: bool = False,
        max_variants: int = 16,
    ) -> None:
        self._program = program
        self._input_names = [parameter.name for parameter in program.inputs]
        self._differentiable = any(parameter.type in _FLOATS for parameter in program.outputs)
        self._sizes = _by_name(sizes, program)
        self._typical_sizes = _by_name(typical_sizes, program)
        self._options = {
            "threads": threads,
            "cache": cache,
            "tf32": tf32,
            "fast_math": fast_math,
            "max_variants": max_variants,
        }
        # By the device, and the inputs that require a gradient.
        self._compiled: dict[tuple[torch.device, tuple[str, ...]], _Passes] = {}
        # What tuning has found while the cache is off, by the device and the program.
        self._winners: dict[tuple[str, kiln.Program], kiln.Schedule] = {}

    @property
    def program(self) -> kiln.Program:
        """The program that the forward pass computes."""
        return self._program

    def __call__(self, *inputs: torch.Tensor | float, sizes: Sizes | None = None) -> Any:
        """Returns the output, or a tuple of them. `sizes` are those that no shape gives."""
        if torch.compiler.is_compiling():
            # Not a decorator, which would import the whole compiler for every user.
            return torch.compiler.disable(self._call)(inputs, sizes)
        return self._call(inputs, sizes)

    def _call(self, inputs: Sequence[Any], sizes: Sizes | None) -> Any:
        passes, values = self._passes_for(inputs), _by_name(sizes, self._program)
        if not self._differentiable:
            with torch.no_grad():
                results = passes.forward(inputs, values)
        elif passes.backward is None:
            results = passes.forward(inputs, values)
        elif torch._C._are_functorch_transforms_active():
            raise _refusal(
                "torch.func cannot transform a kiln.torch.Function: get its inputs' gradients with "
                "torch.autograd.grad"
            )
        else:
            results = _Recorded.apply(passes, values, *inputs)
        return results[0] if len(results) == 1 else results

    def tune(
        self, *inputs: torch.Tensor | float, sizes: Sizes | None = None, budget: float = 10.0
    ) -> list[kiln.TuneResult]:
        """Tunes the kernels that a call with these inputs uses: forward, then any backward.

        They share the budget, in seconds.
        """
        passes, values = self._passes_for(inputs), _by_name(sizes, self._program)
        with torch.no_grad():
            searches = [(passes.forward, inputs, budget)]
            if passes.backward is not None:
                results = passes.forward(inputs, values)
                seeds = [_like_a_seed(results[place]) for place in passes.seeded]
                examples = (*passes.saved_of(inputs, results), *seeds)
                searches = [
                    (passes.forward, inputs, budget / 3),
                    (passes.backward, examples, 2 * budget / 3),
                ]
            found, cache = [], self._options["cache"]
            try:
                for step, examples, seconds in searches:
                    found.append(result := step.tune(examples, values, seconds))
                    if isinstance(cache, kiln.CacheOptions) and cache.mode == "off":
                        self._winners[step.device, step.program] = result.schedule
                return found
            finally:
                self._compiled.clear()  # The next call finds the winners.

    def __getstate__(self) -> dict[str, Any]:
        """So that a module that holds one can be copied and saved. Kernels stay behind."""
        kept = self.__dict__.keys() - {"_compiled", "_winners"}
        return {name: self.__dict__[name] for name in kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _compiled={}, _winners={})

    def _passes_for(self, inputs: Sequence[Any]) -> "_Passes":
        names = self._input_names
        if len(inputs) != len(names):
            raise _refusal(
                f"expected {len(names)} input{'s' * (len(names) != 1)} ({', '.join(names)}), "
                f"but got {len(inputs)}"
            )
        tensors = {}
        for name, value in zip(names, inputs, strict=True):
            if isinstance(value, torch.Tensor):
                tensors[name] = value
            elif not isinstance(value, int | float):
                raise _refusal(f"input {name} is a {type(value).__name__}, but must be a tensor")
        if not tensors:
            raise _refusal("no input is a tensor, so there is no device to run on")

        # As in PyTorch, a scalar on the CPU may go with tensors on a GPU.
        for tensor in tensors.values():
            if not tensor.is_cpu:
                break
        device = tensor.device
        recording = self._differentiable and torch.is_grad_enabled()
        wanted = tuple(name for name, x in tensors.items() if recording and x.requires_grad)
        if (passes := self._compiled.get((device, wanted))) is None:
            passes = self._compiled[device, wanted] = self._compile(str(device), wanted)
        return passes

    def _compile(self, device: str, wanted: tuple[str, ...]) -> "_Passes":
        def compiled(program: kiln.Program) -> _Pass:
            options = {
                "sizes": _used(self._sizes, program),
                "typical_sizes": _used(self._typical_sizes, program),
                **self._options,
            }
            return _Pass(program, device, options, self._winners.get((device, program)))

        if not wanted:
            return _Passes(compiled(self._program))
        forward, backward = kiln.forward_and_backward(self._program, inputs=wanted)
        outputs = self._program.outputs
        seeded = [place for place, output in enumerate(outputs) if output.type in _FLOATS]
        arguments = [parameter.name for parameter in (*forward.inputs, *forward.outputs)]
        return _Passes(
            compiled(forward),
            compiled(backward),
            output_count=len(outputs),
            seeded=seeded,
            saved=[arguments.index(saved.name) for saved in backward.inputs[: -len(seeded)]],
            wanted=[self._input_names.index(name) for name in wanted],
        )


class _Pass:
    """One kernel, forward or backward."""

    def __init__(
        self,
        program: kiln.Program,
        device: str,
        options: dict[str, Any],
        schedule: kiln.Schedule | None,
    ) -> None:
        self.program, self.device, self.options = program, device, options
        self.kernel = kiln.compile(program, device, schedule=schedule, **options)

    def __call__(self, inputs: Sequence[Any], sizes: dict[str, int]) -> tuple[Any, ...]:
        if sizes:
            results = self.kernel(*inputs, sizes=_used(sizes, self.program))
        else:
            results = self.kernel(*inputs)  # Without a keyword, a call takes a shorter path.
        return results if isinstance(results, tuple) else (results,)

    def tune(self, inputs: Sequence[Any], sizes: dict[str, int], budget: float) -> kiln.TuneResult:
        typical = self.options["typical_sizes"] | _used(sizes, self.program)
        options = self.options | {"typical_sizes": typical}
        return kiln.tune(self.program, self.device, inputs=inputs, budget=budget, **options)


@dataclass(frozen=True)
class _Passes:
    forward: _Pass
    backward: _Pass | None = None
    # How many of forward's results are the program's outputs, and which of those get a seed.
    output_count: int = 0
    seeded: Sequence[int] = ()
    # Where backward's other inputs are, among forward's inputs and then its results.
    saved: Sequence[int] = ()
    # The inputs whose gradients backward gives.
    wanted: Sequence[int] = ()

    def saved_of(self, inputs: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        arguments = (*inputs, *results)
        return [arguments[place] for place in self.saved]


class _Recorded(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    @staticmethod
    def forward(context: Any, passes: _Passes, sizes: dict[str, int], *inputs: Any) -> Any:
        results = passes.forward(inputs, sizes)
        saved = passes.saved_of(inputs, results)
        # Autograd must hold the tensors: it frees them, and notices if one is changed in place.
        context.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in saved))
        context.numbers = [None if isinstance(x, torch.Tensor) else x for x in saved]
        context.passes, context.sizes = passes, sizes
        return results[: passes.output_count]

    @staticmethod
    def jvp(context: Any, *tangents: Any) -> Any:
        raise _refusal("an input has a tangent, but Kiln has no forward mode: use reverse mode")

    @staticmethod
    def backward(context: Any, *seeds: Any) -> Any:
        # Otherwise a penalty on the gradient would silently have no gradient of its own.
        if torch.is_grad_enabled():
            raise _refusal(
                "a kiln.torch.Function has no second derivative, so create_graph=True is refused: "
                "make a Function of kiln.grad(program) for that"
            )
        passes = context.passes
        saved = zip(context.saved_tensors, context.numbers, strict=True)
        inputs = [number if tensor is None else tensor for tensor, number in saved]
        inputs += [seeds[place].resolve_neg() for place in passes.seeded]
        gradients = dict(zip(passes.wanted, passes.backward(inputs, context.sizes), strict=True))
        input_count = len(context.needs_input_grad) - 2
        return None, None, *(gradients.get(place) for place in range(input_count))


def _refusal(message: str) -> kiln.Error:
    return kiln.Error(kiln.ErrorCode.argument, message)


def _by_name(sizes: Sizes | None, program: kiln.Program) -> dict[str, int]:
    if sizes is None:
        return {}
    if not isinstance(sizes, Mapping):
        raise _refusal(f"sizes are a {type(sizes).__name__}, but must be a dict")
    named = {key.name if isinstance(key, kiln.Size) else key: value for key, value in sizes.items()}
    for name in named.keys() - program.size_names:
        known = ", ".join(program.size_names) or "none"
        raise _refusal(f"the program uses no size called '{name}'; it has {known}")
    return named


def _used(sizes: dict[str, int], program: kiln.Program) -> dict[str, int]:
    """A backward program may depend on fewer sizes than its forward one."""
    return {name: sizes[name] for name in program.size_names if name in sizes}


def _like_a_seed(output: Any) -> Any:
    # Its own generator, so that tuning does not change the random numbers of the user's run.
    generator = torch.Generator(output.device)
    return torch.empty_like(output).normal_(generator=generator)
